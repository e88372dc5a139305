"""The rules that add a few plain nodes. All values are numbers; a bool lasts only within a rule."""

import math

from random_graphs.scope import ONE, Value, broadcast, fixed, rule

INT64_MAX = 2**63 - 1


def any_axis(s, x, least=0):
    """An axis that has at least this size, or None."""
    axes = [axis for axis, dim in enumerate(x.shape) if dim.least >= least]
    return s.random.choice(axes) if axes else None


def written(s, x, axis):
    return axis - x.rank * s.random.randint(0, 1)


def partner_for(s, x, exact=False):
    def fits(y):
        return y != x and (y.exact or (x.dtype == "float" and not exact)) and broadcast(x.shape, y.shape) is not None

    y = s.pick(fits)
    if y is None or s.random.random() < 0.25:
        y = s.constant(x.dtype, *[1 if dim.name else dim.least or 1 for dim in x.shape[s.random.randint(0, x.rank) :]])
    return s.cast(y, x.dtype), broadcast(x.shape, y.shape)


@rule(2)
def unary(s, x):
    return s.add(s.random.choice(("Neg", "Abs", "Identity", "Relu" if x.dtype == "float" else "Neg")), [x])


@rule(2)
def smooth(s, x):
    x = s.cast(x, "float")
    op_type = s.random.choice(("Sigmoid", "Tanh", "Erf", "Softmax", "Gelu", "LayerNormalization"))
    if op_type == "Softmax":
        axis = any_axis(s, x)
        return None if axis is None else s.add(op_type, [x], attributes={"axis": axis}, bound=1, exact=False)
    if op_type == "LayerNormalization":
        if not x.exact or not x.rank or x.shape[-1].name or not 0 < x.shape[-1].least < 30:
            return None
        operands = [s.clip(x, 9), *(s.constant("float", x.shape[-1].least) for _ in "gb")]
        return s.add(op_type, operands, attributes={"epsilon": 0.1}, bound=14, exact=False)
    return s.add(op_type, [x], bound=x.bound if op_type == "Gelu" else 1, exact=False)


@rule(6)
def binary(s, x):
    y, shape = partner_for(s, x)
    op_type = s.random.choice(("Add", "Add", "Sub", "Mul", "Min", "Max"))
    bound = x.bound * y.bound if op_type == "Mul" else x.bound + y.bound
    if bound > 300 and not (x.exact and y.exact):
        return None
    return s.add(op_type, s.random.sample([x, y], 2), shape=shape, bound=bound)


@rule(1)
def divide(s, x):
    if x.dtype != "float":
        return s.add(
            s.random.choice(("Div", "Mod")), [x, s.literal(s.random.choice((-3, 2, 4)), x.dtype)], bound=x.bound + 4
        )
    if x.exact:
        return s.add(s.random.choice(("Floor", "Ceil", "Round")), [s.add("Div", [x, s.literal(2, "float")])])


@rule(2)
def select(s, x):
    if x.exact:
        y, shape = partner_for(s, x, exact=True)
        test = s.add(s.random.choice(("Less", "Equal", "GreaterOrEqual")), [x, y], shape=shape, dtype="bool", bound=1)
        if s.random.random() < 0.3:
            return s.cast(s.add("Not", [test]), x.dtype)
        return s.add("Where", [test, x, y], x, shape=shape, bound=max(x.bound, y.bound))


@rule(1)
def cast(s, x):
    if x.exact:
        return s.add("Identity", [s.cast(x, s.random.choice(("float", "int32", "int64")))])


@rule(3)
def transpose(s, x):
    if x.rank > 1:
        perm = s.random.sample(range(x.rank), x.rank)
        return s.add("Transpose", [x], attributes={"perm": perm}, shape=tuple(x.shape[axis] for axis in perm))


@rule(2)
def change_rank(s, x):
    if ONE in x.shape:
        return s.add("Squeeze", [x, [written(s, x, x.shape.index(ONE))]], shape=x.resized(x.shape.index(ONE)))
    axis = s.random.randint(0, x.rank)
    return s.add("Unsqueeze", [x, [axis]], shape=(*x.shape[:axis], ONE, *x.shape[axis:]))


def as_vector(s, scalars):
    return s.node("Concat", [s.node("Unsqueeze", [scalar, [0]]) for scalar in scalars], axis=0)


@rule(2)
def reshape(s, x):
    if x.rank > 1:
        axis = s.random.randrange(x.rank - 1)
        sizes = [s.size(x, each) for each in range(x.rank)]
        a, b = x.shape[axis : axis + 2]
        if s.random.random() < 0.5:
            sizes[axis : axis + 2], dims = [sizes[axis + 1], sizes[axis]], (b, a)
        else:
            sizes[axis : axis + 2] = [s.node("Mul", sizes[axis : axis + 2])]
            dims = (s.dim(a.least * b.least, a.most * b.most),)
        shape = (*x.shape[:axis], *dims, *x.shape[axis + 2 :])
        return s.add("Reshape", [x, as_vector(s, sizes)], attributes={"allowzero": 1}, shape=shape)


@rule(1)
def expand(s, x):
    other = s.pick(lambda y: y.rank and broadcast(x.shape, y.shape) is not None)
    if other:
        return s.add("Expand", [x, s.node("Shape", [other])], shape=broadcast(x.shape, other.shape))


@rule(2)
def from_sizes(s, x):
    if x.rank:
        axis = any_axis(s, x)
        size = s.size(x, axis)
        form = s.random.randrange(3)
        if form == 0:
            return size
        if form == 1:
            return Value(s.node("Shape", [x]), "int64", (fixed(x.rank),), max(dim.most for dim in x.shape))
        return s.add("Range", [0, size, 1], size, shape=(x.shape[axis],))


@rule(3)
def concat(s, x):
    if x.rank:
        axis = any_axis(s, x)
        y = s.pick(lambda y: (y.dtype, y.rank) == (x.dtype, x.rank) and y.resized(axis) == x.resized(axis))
        dim = s.dim(x.shape[axis].least + y.shape[axis].least, x.shape[axis].most + y.shape[axis].most)
        changes = {"shape": x.resized(axis, dim), "bound": max(x.bound, y.bound)}
        return s.add("Concat", s.random.sample([x, y], 2), attributes={"axis": written(s, x, axis)}, **changes)


@rule(3)
def take_slice(s, x):
    if x.rank:
        axis = any_axis(s, x)
        step = s.random.choice((1, 1, 1, 2, -1, -2))
        start, end = s.random.choice((0, 1, -2)), s.random.choice((INT64_MAX, -1, 3))
        if step < 0:
            start, end = s.random.choice((-1, 2, INT64_MAX)), s.random.choice((-INT64_MAX, 0))
        lengths = [len(range(size)[start:end:step]) for size in range(x.shape[axis].least, x.shape[axis].most + 1)]
        operands = [[start], [end], [written(s, x, axis)], [step]]
        computed = s.pick(lambda y: y.dtype == "int64" and not y.rank)
        if computed and step > 0 and s.random.random() < 0.5:
            operands[s.random.randint(0, 1)], lengths = as_vector(s, [computed]), [0, x.shape[axis].most]
        return s.add("Slice", [x, *operands], shape=x.resized(axis, s.dim(min(lengths), max(lengths))))


@rule(1)
def pad(s, x):
    mode = s.random.choice(("constant", "constant", "edge"))
    if x.rank and (mode == "constant" or all(dim.least for dim in x.shape)):
        axis = any_axis(s, x)
        pads = [s.random.randint(0, 2) for _ in "ab"]
        dim = s.dim(x.shape[axis].least + sum(pads), x.shape[axis].most + sum(pads))
        operands = [x, pads, s.literal(1, x.dtype), [axis]]
        return s.add("Pad", operands, attributes={"mode": f'"{mode}"'}, shape=x.resized(axis, dim), bound=x.bound + 1)


@rule(3)
def gather(s, x):
    axis = any_axis(s, x, 1)
    if axis is not None:
        source = s.pick(lambda y: y.dtype == "int64" and y.rank < 2) or s.constant("int64", 2)
        indices = s.add("Mod", [source, s.size(x, axis)])
        if source.rank or s.random.random() < 0.7:
            return s.add("Gather", [x, indices], attributes={"axis": axis}, shape=x.resized(axis, *indices.shape))
        if axis == 0:
            row = s.node("Neg", [s.node("Gather", [x, [-1]])])
            return s.add("ScatterND", [x, s.node("Reshape", [indices, [1, 1]]), row])


@rule(4)
def reduce(s, x):
    op_type = s.random.choice(("ReduceSum", "ReduceSum", "ReduceMax", "ReduceMean", "ArgMax", "CumSum"))
    axis = any_axis(s, x, 0 if op_type in ("ReduceSum", "CumSum") else 1)
    if axis is None or (op_type == "ArgMax" and not x.exact):
        return None
    if op_type == "CumSum":
        flags = {"reverse": s.random.randint(0, 1), "exclusive": s.random.randint(0, 1)}
        return s.add(op_type, [x, axis], attributes=flags, bound=x.bound * x.shape[axis].most)
    keep = s.random.randint(0, 1)
    changes = {"shape": x.resized(axis, *[ONE] * keep), "attributes": {"keepdims": keep}}
    if op_type == "ArgMax":
        changes["attributes"]["axis"] = axis
        return s.add(op_type, [x], dtype="int64", bound=x.shape[axis].most, **changes)
    if op_type == "ReduceMean":
        return s.add(op_type, [s.cast(x, "float"), [axis]], exact=False, **changes)
    return s.add(op_type, [x, [written(s, x, axis)]], bound=x.bound * x.shape[axis].most, **changes)


@rule(3)
def matmul(s, x):
    if x.rank > 1:
        x = s.clip(s.cast(x, "float"), 9) if x.bound > 40 else s.cast(x, "float")
        depth = x.shape[-1]
        if depth.name is None and 0 < depth.least < 20:
            y = s.constant("float", depth.least, s.random.choice((1, 3, 17)))
        else:
            perm = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
            y = s.add("Transpose", [x], attributes={"perm": perm}, shape=(*x.shape[:-2], depth, x.shape[-2]))
        return s.add("MatMul", [x, y], shape=x.resized(x.rank - 1, y.shape[-1]), bound=x.bound * y.bound * depth.most)


@rule(3)
def window(s, x):
    if x.rank in (3, 4) and all(dim.least for dim in x.shape[1:]):
        x = s.cast(x, "float")
        spatial = x.rank - 2
        attributes = {"pads": [1] * 2 * spatial, "kernel_shape": [3] * spatial}
        channels = x.shape[1]
        if channels.name or channels.least > 8 or s.random.random() < 0.3:
            return s.add("MaxPool", [x], attributes=attributes)
        attributes["group"] = s.random.choice((1, channels.least))
        count = attributes["group"] * s.random.randint(1, 2)
        weights = s.constant("float", count, channels.least // attributes["group"], *[3] * spatial)
        changes = {"shape": x.resized(1, fixed(count)), "bound": x.bound * channels.least * 18 + 2}
        return s.add("Conv", [x, weights, s.constant("float", count)], attributes=attributes, **changes)


@rule(2)
def sized_by_data(s, x):
    if not x.exact or not x.rank:
        return None
    axis = any_axis(s, x)
    if s.random.random() < 0.5:
        k = s.node("Min", [s.size(x, axis), 2])
        dim = s.dim(min(x.shape[axis].least, 2), min(x.shape[axis].most, 2))
        values, positions = s.node("TopK", [x, as_vector(s, [k])], 2, axis=axis, largest=s.random.randint(0, 1))
        found = (
            Value(positions, "int64", x.shape, x.shape[axis].most)
            if s.random.random() < 0.5
            else x._replace(name=values)
        )
        return found._replace(shape=x.resized(axis, dim))
    most = math.prod(dim.most for dim in x.shape)
    return s.add("NonZero", [x], dtype="int64", shape=(fixed(x.rank), s.dim(0, most)), bound=most)


@rule(1)
def through_a_sequence(s, x):
    axis = any_axis(s, x, 1)
    if axis is not None:
        rows = s.node("SplitToSequence", [x], axis=axis, keepdims=0)
        if s.random.random() < 0.5:
            return s.add("SequenceAt", [rows, -1], x, shape=x.resized(axis), exact=x.exact)
        shape = (x.shape[axis], *x.resized(axis))
        return s.add("ConcatFromSequence", [rows], x, {"axis": 0, "new_axis": 1}, shape=shape, exact=x.exact)
