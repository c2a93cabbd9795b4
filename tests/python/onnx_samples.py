"""Models with branches, loops, sequences and functions, each with several sets of inputs."""

import numpy as np
from onnx_files import noise

ONE = {"one": np.int64(1), "zero": np.int64(0), "w": noise(3, 3) / 2}


def sample(nodes, *inputs, outputs="y", functions=""):
    return nodes, inputs, {"outputs": outputs, "weights": ONE, "functions": functions}


def turns(*counts):
    return [{"x": noise(2, 3), "n": np.int64(count)} for count in counts]


def rows(*counts):
    return [{"x": noise(count, 3)} for count in counts]


SAMPLES = {
    "branch on data": sample(
        """d = Neg(x)  s = ReduceSum <keepdims=0> (x)  z = Constant <value_float=0.0> ()
           c = Greater(s, z)
           r = If(c) <then_branch = a () => (float[?, 3] t) { t = MatMul(d, w) },
                      else_branch = b () => (float[?, 3] e) { e = Concat <axis=0> (x, d) }>
           y = Tanh(r)""",
        {"x": abs(noise(2, 3))},
        {"x": -abs(noise(2, 3))},
    ),
    "branch on a shape": sample(
        """s = Shape(x)  n = Gather(s, zero)  c = Equal(n, one)
           y = If(c) <then_branch = a () => (t) {
               t = Squeeze(x) }, else_branch = b () => (e) { e = Identity(x) }>""",
        *rows(1, 4),
    ),
    "loop with a count": sample(
        """y, all = Loop(n, , x) <body = f (int64 i, bool c, float[2, 3] h)
               => (bool go, float[2, 3] next, float[2, 3] part) {
               go = Identity(c)  m = MatMul(h, w)  k = Cast <to=1> (i)  a = Add(m, k)
               next = Sin(a)  part = Mul(next, x) }>""",
        *turns(1, 3, 50, 0),
        outputs="y all",
    ),
    "loop until a condition": sample(
        """c = Greater(n, zero)
           y, k = Loop(, c, x, zero) <body = f (int64 i, bool c0, float[?, 3] h, int64 j)
               => (bool go, float[?, 3] next, int64 more) {
               more = Add(j, one)  go = Less(more, n)  next = Concat <axis=0> (h, x) }>""",
        *turns(4, 0, 2),
        outputs="y k",
    ),
    "nested loops and a sequence": sample(
        """none = SequenceEmpty()
           list = Loop(n, , none) <body = f (int64 i, bool c, seq(float[]) s)
               => (bool go, seq(float[]) longer) {
               go = Identity(c)
               h = Loop(i, , x) <body = g (int64 j, bool d, float[2, 3] u)
                   => (bool on, float[2, 3] v) {
                   on = Identity(d)  v = MatMul(u, w) }>
               longer = SequenceInsert(s, h, zero) }>
           shorter = SequenceErase(list)  y = ConcatFromSequence <axis=1, new_axis=1> (shorter)
           length = SequenceLength(list)  second = SequenceAt(list, one)""",
        *turns(3, 5),
        outputs="y length second",
    ),
    "a sequence mapped": sample(
        """s = SplitToSequence <keepdims=0> (x)
           t = SequenceMap(s, w) <body = f (float[3] a, float[3, 3] b) => (float[3] p) {
               p = MatMul(a, b) }>
           y = ConcatFromSequence <axis=0> (t)""",
        *rows(2, 5),
    ),
    "scan": sample(
        """first = Gather(x, zero)
           y, all = Scan(first, x) <num_scan_inputs=1,
               scan_input_directions=[1], scan_output_axes=[1],
               body = f (float[3] h, float[3] row) => (float[3] next, float[3] part) {
                   m = MatMul(h, w)  a = Add(m, row)  next = Tanh(a)  part = Neg(next) }>""",
        *rows(3, 40),
        outputs="y all",
    ),
    "sizes from data": sample(
        """r = Range(zero, n, one)  f = Cast <to=1> (r)  u = Constant <value_ints=[1, 2]> ()
           v = Unsqueeze(f, u)  p = Mul(v, x)  s = Shape(p)
           o = ConstantOfShape <value = float[1] {2.0}> (s)  y = Add(p, o)""",
        *turns(2, 0, 700),
    ),
    "functions": sample(
        "a = local.twice <slope=0.3> (x, w)  y = local.twice(a, w)",
        *rows(2, 70),
        functions="""
            <domain: "local", opset_import: ["" : 21, "local" : 1]>
            twice <slope: float = 0.7> (x, m) => (y) { h = local.once <a: float = @slope> (x, m)
            y = local.once(h, m) }
            <domain: "local", opset_import: ["" : 21]>
            once <a> (x, w) => (y) { h = MatMul(x, w)  y = LeakyRelu <alpha: float = @a> (h) }""",
    ),
}
