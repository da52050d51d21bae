// Built without optimization, for the names: the kinds that libraries don't export.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

namespace
{
struct Left {
	virtual ~Left()
	{
	}
	virtual Left *self()
	{
		return this;
	}
};
struct Right {
	virtual ~Right()
	{
	}
	virtual Right *self()
	{
		return this;
	}
};
struct Both : Left, virtual Right {
	Both *self() override
	{
		return this;
	}
	template <class T> operator T *() const
	{
		return nullptr;
	}
	int moved() &&
	{
		return 0;
	}
	int field;
};
} // namespace

template <class... T> auto sum(T... x) -> decltype((x + ...))
{
	return (x + ...);
}
template <class T> auto size(T &x) -> decltype(x.size() > 1 ? sizeof(T) : -x[0])
{
	return x.size();
}
template <class T> auto make(T x) -> decltype(new T(x))
{
	return new T(x);
}
template <class T, int N> T (*rows(const T (&)[N], T (*)[2][N]))[N]
{
	return nullptr;
}
template <class T> void (*handler(T, int Both::*, int (Both::*)() &&))(T) noexcept
{
	return nullptr;
}
template <char C, long N, bool B, auto P> void literals()
{
}

int main()
{
	std::vector<int> numbers{ 3, 1, 2 };
	std::map<std::string, std::function<int(int)>> table;
	std::variant<int, std::string> either;
	int array[3] = {};

	std::sort(numbers.begin(), numbers.end(), [](auto a, const auto &b) { return a > b; });
	table["one"] = [&](int x) { return [x] { return x; }(); };
	std::visit([](auto &&) {}, either);
	std::apply([](auto... x) { return sum(x...); }, std::make_tuple(1, 2.0));
	char *converted = *std::make_shared<Both>();
	delete make(size(numbers));
	rows<int, 3>(array, nullptr);
	handler(converted, &Both::field, &Both::moved);
	literals<'a', -5, true, &Both::moved>();
}
