"""A reader of recordings, written from docs/format.md alone to prove that the page is enough.

It is strict: where prof's own reader would skip damage, this one raises FormatError, and it
checks the promises that the page makes about the writer.
"""

import gzip
import re
import zlib

FRAME = re.compile(rb"#prof ([0-9a-f]{16}) ([0-9a-f]{8}) ([0-9a-f]{8}) (....) (\w{8}) (\w{8})\n")
MASK = 2**64 - 1

# Each table's name, and its columns in the order of their tags.
TABLES = {
    1: "string text:text",
    2: "module kind:uint path:ref build_id:ref identity:ref",
    3: "symbol module:uint name:ref start:int",
    4: "frame symbol:ref module:uint address:int flags:uint",
    5: "stack frame:ref caller:ref",
    6: "process pid:delta parent:delta namespace_pid:delta executable:ref cgroup:ref arguments:ref",
    7: "thread process:ref tid:delta comm:ref",
    8: "sample cpu:uint event:uint time:int thread:ref stack:ref weight:int"
    " stop:uint data:ref data_address:delta wait:uint",
    9: "task time:delta kind:uint flags:uint pid:delta tid:delta name:ref parent_pid:delta"
    " parent_tid:delta start:delta size:uint offset:uint process:ref",
    10: "loss time:delta kind:uint cpu:uint event:uint count:uint duration:uint",
    11: "note cause:ref remedy:ref",
}
STRING, MODULE, SYMBOL, FRAME_TABLE, STACK, PROCESS, THREAD, SAMPLE, TASK, LOSS, NOTE = TABLES
TASK_KINDS = ["comm", "map", "fork", "exit", "process"]
WAIT_FLAGS = {1: "preempted", 2: "open", 4: "summed"}
LOSS_KINDS = ["ring", "dropped", "tasks", "throttled"]


class FormatError(AssertionError):
    pass


def require(condition, promise):
    if not condition:
        raise FormatError(f"the file breaks the rule that {promise}")


def signed(value):
    return ((value + 2**63) & MASK) - 2**63


def text_of(data):
    return data.decode(errors="backslashreplace")


class Bytes:
    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        require(self.at <= len(self.data), "a part lies inside the whole")
        return self.data[self.at - size : self.at]

    def varint(self):
        value = 0
        for shift in range(0, 64, 7):
            byte = self.take(1)[0]
            value |= (byte & 127) << shift
            if byte < 128:
                return value & MASK
        raise FormatError("a varint has more than 64 bits")

    def tagged_parts(self):
        while self:
            tag = self.varint()
            yield tag, Bytes(self.take(self.varint()))


def column_values(cells, coding):
    previous = highest = 0
    while cells:
        if coding == "text":
            yield text_of(cells.take(cells.data.index(0, cells.at) + 1 - cells.at)[:-1])
            continue
        cell = cells.varint()
        half, odd = (cell + 1) // 2, cell % 2
        if coding == "uint":
            yield cell
        elif coding == "ref":
            highest += half if odd else 0
            yield highest if odd else half
        else:
            previous = (previous if coding == "delta" else 0) + (-half if odd else half) & MASK
            yield previous


def read_table(tag, body):
    """Returns the first id and the rows."""
    columns = [column.split(":") for column in TABLES[tag].split()[1:]]
    first_id, count = body.varint(), body.varint()
    require(count <= 2**20, "a table has at most 2^20 rows")
    rows = [{name: 0 for name, _ in columns} for _ in range(count)]
    for number, cells in body.tagged_parts():
        if 1 <= number <= len(columns):
            name, coding = columns[number - 1]
            values = list(column_values(cells, coding))
            require(len(values) == count, "a column has one cell for each row")
            for row, value in zip(rows, values, strict=True):
                row[name] = value
    return first_id, rows


def read_keys(payload):
    """A head or a tail. `event` and `table` are lists."""
    keys = {"event": [], "table": []}
    for line in payload.split(b"\n")[:-1]:
        key, _, value = line.partition(b": ")
        value = re.sub(rb"\\x([0-9a-fA-F]{2})", lambda match: bytes([int(match[1], 16)]), value)
        key, value = key.decode(), text_of(value)
        if key == "event":
            name, *words = value.split(" ")
            pairs = (word.split("=", 1) for word in words)
            keys[key].append({"name": name} | {k: int(v) if v.isdigit() else v for k, v in pairs})
        elif key == "table":
            keys[key].append(value)
        else:
            keys[key] = value
    return keys


def blocks(data):
    """Yields the recording id, epoch, sequence number, kind and payload of each block."""
    rest = Bytes(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
    while rest:
        frame = FRAME.fullmatch(rest.take(64))
        require(frame, "a block opens with a frame")
        identity, epoch, sequence, length, crc = (int(frame[i], 16) for i in (1, 2, 3, 5, 6))
        payload = rest.take(length)
        require(zlib.crc32(frame[0][:55] + payload) == crc, "the CRC covers frame and payload")
        yield identity, epoch, sequence, frame[4].decode(), payload


class Contents:
    """One recording. `samples` have the shape of `prof script --json`."""

    def __init__(self, identity, head):
        require(head.startswith(b"format: 1\n"), "the head opens with the version")
        self.identity, self.head, self.tail = identity, read_keys(head), None
        self.samples, self.tasks, self.losses, self.notes = [], [], [], []
        self.epoch = self.sequence = self.latest = 0
        self.defined = {}

    def get(self, table, number):
        require((table, number) in self.defined, f"id {number} of table {table} is defined")
        return self.defined[table, number]

    def string(self, number):
        return self.get(STRING, number)["text"] if number else None

    def process(self, number):
        row = self.get(PROCESS, number)
        numbers = {key: signed(row[key]) for key in ("pid", "parent", "namespace_pid")}
        texts = {key: self.string(row[key]) for key in ("executable", "cgroup", "arguments")}
        return numbers | texts

    def frame(self, number):
        row = self.get(FRAME_TABLE, number)
        symbol = self.get(SYMBOL, row["symbol"]) if row["symbol"] else None
        require(not (symbol and row["module"]), "a frame has a symbol or a module")
        module = self.get(MODULE, (symbol or row)["module"])
        address = (row["address"] + (symbol["start"] if symbol else 0)) & MASK
        path, name = self.string(module["path"]), symbol and self.string(symbol["name"])
        frame = {"func": name, "dso": path, "addr": hex(address)}
        if not name:
            start = symbol["start"] if symbol else address
            frame |= {"func": f"{path.rpartition('/')[2]}+{start:#x}", "named": False}
        if module["build_id"]:
            frame["build_id"] = self.string(module["build_id"])
        return frame | {
            key: True for bit, key in [(2, "guessed"), (4, "offset")] if row["flags"] & bit
        }

    def data(self, number, address):
        require(self.get(FRAME_TABLE, number)["flags"] & 8, "a frame of data has the flag for it")
        frame = self.frame(number)
        name = frame["func"] if frame.get("named", True) else frame["dso"].rpartition("/")[2]
        return {"addr": hex(address), "name": name, "dso": frame["dso"]}

    def stack(self, number):
        frames = []
        while number:
            row = self.get(STACK, number)
            require(row["caller"] < number, "a caller has a lower id")
            frames.append(self.frame(row["frame"]))
            number = row["caller"]
        require(1 <= len(frames) <= 1024, "a stack has 1 to 1,024 frames")
        return frames

    def tick(self):
        return int(self.head.get("tick", 1))

    def read_samples(self, rows):
        time, time_on, thread_on = 0, {}, {}
        for row in rows:
            cpu, event = row["cpu"], self.head["event"][row["event"]]
            if event["step"] and cpu in time_on:
                time = time_on[cpu] + event["step"] // self.tick()
            time = time_on[cpu] = (time + row["time"]) & MASK
            thread_on[cpu] = row["thread"] or thread_on.get(cpu, 0)
            thread = self.get(THREAD, thread_on[cpu])
            data = {"data": self.data(row["data"], row["data_address"])} if row["data"] else {}
            if event["name"] == "off-cpu":
                data["wait"] = {name for bit, name in WAIT_FLAGS.items() if row["wait"] & bit}
            yield data | {
                "time": time * self.tick(),
                "cpu": cpu,
                "pid": self.process(thread["process"])["pid"],
                "tid": signed(thread["tid"]),
                "comm": self.string(thread["comm"]),
                "event": event["name"],
                "period": (event["period"] + row["weight"]) & MASK,
                "truncated": row["stop"] != 0,
                "stack": self.stack(row["stack"]),
            }

    def read_tasks(self, rows):
        for row in rows:
            if row["kind"] < len(TASK_KINDS):
                kind = TASK_KINDS[row["kind"]]
                task = row | {key: signed(row[key]) for key in row if key.endswith("id")}
                process = self.process(row["process"]) if kind == "process" else None
                yield task | {"kind": kind, "name": self.string(row["name"]), "process": process}

    def read_data(self, payload):
        tables, last_tag = {}, 0
        for tag, body in Bytes(payload).tagged_parts():
            require(tag > last_tag, "tables stand in the order of their tags")
            last_tag = tag
            if tag in TABLES:
                first_id, tables[tag] = read_table(tag, body)
                require(tag <= THREAD or first_id == 0, "only definitions have ids")
                for number, row in enumerate(tables[tag] if tag <= THREAD else [], first_id):
                    require(number and (tag, number) not in self.defined, "an id is defined once")
                    self.defined[tag, number] = row

        samples = list(self.read_samples(tables.get(SAMPLE, [])))
        for row in tables.get(TASK, []) + tables.get(LOSS, []):
            row["time"] *= self.tick()
        tasks = list(self.read_tasks(tables.get(TASK, [])))
        losses = [row for row in tables.get(LOSS, []) if row["kind"] < len(LOSS_KINDS)]
        times = [[self.latest] + [row["time"] for row in rows] for rows in (samples, tasks, losses)]
        require(all(each == sorted(each) for each in times), "rows are in time order")
        self.latest = max(each[-1] for each in times)
        self.samples += samples
        self.tasks += tasks
        self.losses += [row | {"kind": LOSS_KINDS[row["kind"]]} for row in losses]
        self.notes += [{key: self.string(row[key]) for key in row} for row in tables.get(NOTE, [])]

    def read_block(self, identity, epoch, sequence, kind, payload):
        require(identity == self.identity, "all blocks have one recording id")
        require(sequence == self.sequence + 1, "sequence numbers count up")
        require(epoch >= self.epoch, "the epoch never falls")
        require(self.tail is None, "the tail is last")
        if epoch != self.epoch:
            self.defined = {}
        self.epoch, self.sequence = epoch, sequence
        if kind == "data":
            self.read_data(payload)
        elif kind == "tail":
            self.tail = read_keys(payload)

    def lost(self, event=0):
        rows = [row for row in self.losses if row["kind"] in ("ring", "dropped")]
        return sum(row["count"] for row in rows if row["event"] == event)


def read_all(data):
    """The Contents of each recording in a file's bytes."""
    recordings = []
    for identity, epoch, sequence, kind, payload in blocks(data):
        if kind == "head":
            require((epoch, sequence) == (0, 0), "epoch and sequence number start at 0")
            recordings.append(Contents(identity, payload))
        else:
            require(recordings, "a recording opens with its head")
            recordings[-1].read_block(identity, epoch, sequence, kind, payload)
    return recordings


def read(path):
    [contents] = read_all(path.read_bytes())
    return contents
