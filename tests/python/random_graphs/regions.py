"""The rules that add an If, a Loop or a Scan, with a random graph inside."""

from random_graphs.operations import any_axis
from random_graphs.scope import Dim, Scope, Value, broadcast, rule

DEEPEST = 3
MOST_TURNS = 4


def total(s, x):
    """A scalar that depends on all of x."""
    return s.add("ReduceSum", [s.clip(x, 9)], attributes={"keepdims": 0}, shape=(), bound=9 * x.most)


def small_count(s, limit):
    """An int64 scalar from 0 to `limit`, which depends on data."""
    source = s.cast(total(s, s.pick(lambda x: x.exact)), "int64")
    return s.add("Mod", [source, limit + 1], bound=limit)


def converted(s, x, like):
    """x, or where it is not exact enough another value, in the type of `like` and within its bound."""
    if like.exact and not x.exact:
        x = s.pick(lambda y: y.exact)
    return s.clip(s.cast(x, like.dtype), like.bound)


def graph(s, inputs, outputs, ranked=False):
    def port(x):
        name = s.node("Identity", [x])
        return (
            x._replace(name=name, shape=(Dim("?", 0, 0),) * x.rank).declared(ranked) if isinstance(x, Value) else name
        )

    names = list(map(port, outputs))
    return f"{s.name()} ({', '.join(inputs)}) => ({', '.join(names)}) {s.text()}"


def as_state(s, x):
    x = s.clip(x, 9)
    return x._replace(exact=x.exact and (x.dtype != "float" or s.random.random() < 0.5))


def next_state(body, state):
    """In the shape of `state`."""
    y = body.pick(
        lambda y: y != state and broadcast(state.shape, y.shape) == state.shape and (y.exact or not state.exact)
    )
    y = y or total(body, converted(body, body.pick(), state))
    return body.clip(body.add("Sub", [converted(body, y, state), state], state), state.bound)


@rule(3)
def branch(s, x):
    if s.depth == DEEPEST:
        return None
    condition = s.node("Equal", [small_count(s, 1), 0])
    like = as_state(s, x)
    scopes = [Scope(outer=s) for _ in "ab"]
    a, b = [converted(scope, scope.grow(s.random.randint(1, 3)), like) for scope in scopes]
    branches = {"then_branch": graph(scopes[0], [], [a]), "else_branch": graph(scopes[1], [], [b])}
    y = like._replace(name=s.node("If", [condition], **branches))
    if a.rank != b.rank:
        return s.add("Reshape", [y, [-1]], shape=(s.dim(0, max(a.most, b.most)),))
    dims = [p if p == q else s.dim(min(p.least, q.least), max(p.most, q.most)) for p, q in zip(a.shape, b.shape)]
    return y._replace(shape=tuple(dims))


def steady_value(s, body):
    """A value of the body that has the same shape on every turn."""
    return body.pick(lambda y: all(dim.depth <= s.depth for dim in y.shape))


@rule(4)
def loop(s, x):
    if s.depth == DEEPEST:
        return None
    body = Scope(outer=s)
    form = s.random.choice(("steady", "steady", "growing", "stacked", "sequence"))
    start = as_state(s, x)
    state = start._replace(name=s.name())
    if form == "growing":
        if not x.rank:
            return None
        axis = any_axis(s, x)
        least, most = x.shape[axis].least, x.shape[axis].most + MOST_TURNS
        state = state._replace(shape=x.resized(axis, body.dim(least, most)))
    turn, going, items = Value(s.name(), "int64", (), MOST_TURNS), s.name(), s.name()
    body.values += [turn, state]
    body.grow(s.random.randint(1, 5))

    least_turns = s.random.randint(0, 1)
    turns = s.add("Add", [small_count(s, MOST_TURNS - 1), least_turns])
    limit, condition = turns, s.literal(1, "bool")
    ending = s.random.choice(("count", "data", "counter"))
    again = going if ending == "count" else body.node("Greater", [small_count(body, 3), 0])
    if ending == "counter":
        # As exporters write a while loop.
        limit, condition = 2**63 - 1, s.node("Less", [0, turns])
        again = body.node("Less", [body.cast(body.add("Add", [turn, 1]), "float"), body.cast(turns, "float")])

    following = next_state(body, state)
    inputs = [f"int64 {turn.name}", f"bool {going}", state.declared(False)]
    if form == "growing":
        row = body.node("ReduceSum", [following, [axis]])
        grown = body.clip(body.add("Concat", [state, row], attributes={"axis": axis}), state.bound)
        y = s.node("Loop", [limit, condition, start], body=graph(body, inputs, [again, grown]))
        return start._replace(name=y, shape=x.resized(axis, s.dim(least, most)))
    if form == "steady":
        return start._replace(
            name=s.node("Loop", [limit, condition, start], body=graph(body, inputs, [again, following]))
        )
    if form == "sequence":
        part = body.flatten(converted(body, body.pick(), start))
        first = s.node("SequenceConstruct", [s.flatten(start)])
        text = graph(
            body, [*inputs, f"seq({x.dtype}[]) {items}"], [again, following, body.node("SequenceInsert", [items, part])]
        )
        _, parts = s.node("Loop", [limit, condition, start, first], 2, body=text)
        joined = s.node("ConcatFromSequence", [parts], axis=0)
        return start._replace(name=joined, shape=(s.dim(0, x.most + MOST_TURNS * part.most),))
    row = steady_value(s, body)
    _, rows = s.node("Loop", [limit, condition, start], 2, body=graph(body, inputs, [again, following, row]))
    stack = row._replace(name=rows, shape=(s.dim(least_turns, MOST_TURNS), *row.shape))
    # With no turns, the standard does not say what shape the rows have.
    return stack if least_turns else s.flatten(stack)


@rule(2)
def scan(s, x):
    axis = any_axis(s, x, 1)
    if s.depth == DEEPEST or axis is None or x.shape[axis].most > 6:
        return None
    body = Scope(outer=s)
    start = as_state(s, s.pick())
    state = start._replace(name=s.name())
    item = x._replace(name=s.name(), shape=x.resized(axis))
    body.values += [state, item]
    body.grow(s.random.randint(1, 4))
    row = steady_value(s, body)
    text = graph(body, [state.declared(False), item.declared(False)], [next_state(body, state), row], ranked=True)
    walk = {"scan_input_axes": [axis], "scan_input_directions": [s.random.randint(0, 1)]}
    last, rows = s.node("Scan", [start, x], 2, num_scan_inputs=1, body=text, **walk)
    return (
        start._replace(name=last)
        if s.random.random() < 0.5
        else row._replace(name=rows, shape=(x.shape[axis], *row.shape))
    )
