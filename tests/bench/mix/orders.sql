-- Inserts, an index, a join and a sort, on rows that arithmetic makes up.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 250000)
INSERT INTO orders
SELECT n, n * 7919 % 50021, printf('item-%x', n * 104729 % 9973), n * 31 % 1000 / 10.0 FROM counter;
CREATE INDEX by_customer ON orders(customer);
SELECT item, count(*), sum(price) FROM orders GROUP BY item ORDER BY 3 DESC LIMIT 10;
SELECT count(*), max(a.price + b.price) FROM orders a JOIN orders b USING (customer)
WHERE a.item < b.item;
