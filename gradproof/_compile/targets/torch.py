"""PyTorch. Results keep the device and the type of the arguments."""

from gradproof._compile.emitting.helpers import QUICK_PROBIT
from gradproof._compile.targets.target import Target

_HELPERS = '''
def _arrays(values):
    """Tensors of one floating type. Lists, numbers and integers adopt it."""
    arrays, types = {}, {}
    devices = [value.device for value in values.values() if $xp.is_tensor(value)]
    device = next((each for each in devices if each.type != "cpu"), None)
    for name, value in values.items():
        given = $xp.float64 if type(value) in (int, float, list, tuple) else None
        if given and any(getattr(a, "requires_grad", False) for a in $_leaves(value)):
            raise ValueError(f"{name} must be one tensor, or its gradient is lost")
        try:
            array = arrays[name] = $xp.as_tensor(value, dtype=given, device=device)
        except (RuntimeError, TypeError, ValueError):
            raise ValueError(f"{name} must be an array of real numbers") from None
        if array.is_complex():
            raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
        if array.is_floating_point() and given is None:
            types.setdefault(array.ndim > 0, []).append(array.dtype)
    voting = types.get(True, types.get(False, [$xp.float64]))
    dtype = $functools.reduce($xp.promote_types, voting)
    wide = $xp.promote_types(dtype, $xp.float32)  # 1e5 does not fit a float16
    return {name: a if a.dtype == dtype else a.to(wide) for name, a in arrays.items()}


def _uncast(function, args, kwargs):
    """Autocast would make each product half precision, in which a sum overflows."""
    if not $xp._C._is_any_autocast_enabled():
        return $_computed(function, args, kwargs)
    devices = (a.device for a in (*args, *kwargs.values()) if $xp.is_tensor(a))
    with $xp.autocast(next((each.type for each in devices), "cpu"), enabled=False):
        return $_computed(function, args, kwargs)


def _is_false(condition):
    try:
        return not condition
    except RuntimeError:  # under vmap, or on the meta device, the values are not known
        return False


def _is_known(condition):
    """A test of values would break a compiled graph."""
    return not $xp.compiler.is_compiling() and $_is_false(~condition)


def _is_eager():
    """Whether no graph is being recorded, and no transform such as vmap is at work."""
    if $xp.compiler.is_compiling() or $xp.jit.is_tracing():
        return False
    is_forward = $xp.autograd.forward_ad._current_level >= 0
    return not (is_forward or $xp._C._functorch.get_interpreter_stack())


def _is_above(x, low):
    """Whether all of x is known to be above it, and finite. No GPU is waited for."""
    if not (x.is_cpu and x.numel() and $_is_eager()):
        return False
    try:
        return low < x.amin().item() and x.amax().item() < $math.inf
    except RuntimeError:  # a fake tensor has no values
        return False


def _fraction(x):
    return x.frac()


def _less_product(a, b, c):
    """a - b * c, for which a may be overwritten."""
    return a.addcmul_(b, c, value=-1) if $_is_eager() else a - b * c


def _expit_slope(x):
    """expit(x) * expit(-x). Autograd would not get through the quick form at 0."""
    if x.requires_grad or not $_is_eager():
        return $special.expit(x) * $special.expit(-x)
    small = x.copysign(-1).sigmoid_()
    return small.addcmul_(small, small, value=-1)


def _softmax(z, axis):
    if z.is_cpu and z.shape[axis] < 32:  # where PyTorch's own is slow
        terms = (z - z.amax(axis, keepdim=True)).exp_()
        return terms / terms.sum(axis, keepdim=True)
    return z.softmax(axis)


def _from_top(u, p, axis):
    """u, measured from its entry at the largest p, so that nothing cancels there."""
    u = u if u.shape == p.shape else u.expand($xp.broadcast_shapes(u.shape, p.shape))
    top = p.max(axis, keepdim=True).indices.expand(u.shape).narrow(axis, 0, 1)
    return u - u.gather(axis, top)


def _centred(u, p, axis):
    """u - sum(p * u)."""
    u = $_from_top(u, p, axis)
    return u - (p * u).sum(axis, keepdim=True)


def _pulled(u, p, axis):
    """p * (u - sum(p * u)), the backward pass of the softmax p."""
    if not $_is_eager() or p.shape[axis] < 32:
        return p * $_centred(u, p, axis)
    u = $_from_top(u, p, axis)
    return $xp._softmax_backward_data(u, p.expand(u.shape), axis, p.dtype)


def _exp_in_place(x):
    return x.exp_()


def _squares(x, axis):
    return (x * x).sum(axis=axis)


def _differentiable(function):
    """Gives autograd this module's more accurate derivatives by the variable."""

    @$functools.wraps(function)
    def call(**values):
        if not (rule := $_rule(values.get($_VARIABLE))):
            return function(**values)
        names = [$_VARIABLE, *(n for n in values if n in $_SHAPES and n != $_VARIABLE)]
        arrays = [values[name] for name in names]
        known = {} if function.__name__ == "gradient" else $_ahead(values)

        def at(f, arrays):
            if known and $_is_final() and getattr(f, "__name__", "") in known:
                return known.pop(f.__name__)
            return f(**values | dict(zip(names, arrays, strict=True)))

        if function.__name__ == "value_and_gradient":
            return tuple(rule.apply(f.plain, at, *arrays) for f in (value, gradient))
        return rule.apply(function, at, *arrays)

    call.plain = function
    return call


def _ahead(values):
    """The value, and the gradient for the backward pass, while they can share work."""
    if not $_is_eager():
        return {}
    try:
        with $xp.no_grad():
            result, found = value_and_gradient.__wrapped__(**values)
    except (FloatingPointError, RuntimeError):  # the value alone may be fine
        return {}
    # The caller may change the value in place, and a gradient may be the same tensor.
    return {"value": result.clone(), "gradient": found}


def _is_final():
    """Whether nothing will differentiate what is computed now."""
    return not $xp.is_grad_enabled() and $_is_eager()


def _rule(x):
    if $xp.compiler.is_compiling():  # which admits no rule for forward mode
        return $xp.is_grad_enabled() and x.requires_grad and $_Backward
    stack = $xp._C._functorch.get_interpreter_stack() or ()
    if sum(each.key().name == "Jvp" for each in stack) > 1:
        return None  # PyTorch gives 0 for the forward derivative of a forward rule
    is_followed = getattr(x, "requires_grad", False) and not $_is_final()
    return (stack or is_followed) and $_BothWays


class _Backward($xp.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(function, at, *arrays):
        return at(function, arrays)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.f, ctx.at = inputs[:2]
        ctx.save_for_backward(*inputs[2:])

    @staticmethod
    def backward(ctx, v):
        x, *others = saved = ctx.saved_tensors  # a checkpoint gives them only once
        pulled = [None] * len(others)
        if v is None:
            return None, None, None, *pulled
        if any(ctx.needs_input_grad[3:]):  # by other symbols it differentiates the code
            pulled = $xp.func.vjp(lambda *a: ctx.at(ctx.f, (x, *a)), *others)[1](v)
        return None, None, $_times_derivative(ctx, v, saved), *pulled


class _BothWays($_Backward):
    @staticmethod
    def setup_context(ctx, inputs, output):
        $_Backward.setup_context(ctx, inputs, output)
        ctx.save_for_forward(*inputs[2:])
        ctx.set_materialize_grads(False)

    @staticmethod
    def jvp(ctx, _f, _at, v, *changes):
        arrays, total = dict(enumerate(ctx.saved_tensors)), 0
        if v is not None:
            total = $_times_derivative(ctx, v, arrays.values())
            total = total.sum() if ctx.f.__name__ == "value" else total
        if moved := {k: d for k, d in enumerate(changes, 1) if d is not None}:
            at = ({k: arrays[k] for k in moved},), (moved,)
            pair = $xp.func.jvp(lambda a: ctx.at(ctx.f, (arrays | a).values()), *at)
            total = total + pair[1]
        return total


def _times_derivative(ctx, v, arrays):
    if ctx.f.__name__ == "value":
        return v * ctx.at(gradient.__wrapped__, arrays)
    return ctx.at($functools.partial(hvp.__wrapped__, v), arrays)


def _scatter(rows, labels, classes):
    """The sum of the rows of each class."""
    shape = rows.shape[labels.ndim :]
    totals = rows.new_zeros((classes, *shape))
    return totals.index_add(0, labels.reshape(-1).long(), rows.reshape(-1, *shape))


def _places(count, like):
    return $xp.arange(count, device=like.device)


def _correlate(a, v, mode):
    """As in NumPy, a few taps at a time. conv1d may round to 10 bits on a GPU."""
    if mode == "full" and len(v) > len(a):
        return $_correlate(v, a, mode).flip(0)
    a = $xp.nn.functional.pad(a, (len(v) - 1,) * 2) if mode == "full" else a
    count = len(a) - len(v) + 1
    return sum(
        v[taps] @ a[taps.start : taps.stop + count - 1].unfold(0, count, 1)
        for taps in $_blocks(len(v), 32 * count)
    )


def _softplus(x):
    """log(1 + exp(x)), in a form that autograd can differentiate twice."""
    return $xp.nn.functional.softplus(x, threshold=40)


def _polygamma(order, x):
    """PyTorch's own has only 9 digits at order 1."""
    return $special.zeta(2, x) if order == 1 else $special.polygamma(order, x)


def _is_definite(A):
    wide = A.float() if A.itemsize == 2 else A
    return ($xp.linalg.cholesky_ex(wide).info == 0).all()
'''

_LAYER = '''


class Loss($xp.autograd.Function):
    """`value` by position, in the order of `_INPUTS`. Its backward is `gradient`."""

    generate_vmap_rule = True

    @classmethod
    def apply(cls, *inputs):
        return value(**$_by_name(inputs)) if $_is_final() else super().apply(*inputs)

    @staticmethod
    def forward(*inputs):
        given = $_checked($_by_name(inputs))
        is_wanted = any(given[name].requires_grad for name in _WRT)
        if not (known := is_wanted and $_ahead(given)):
            return value.__wrapped__(**given)
        known["value"].found = known["gradient"]  # on its way to `setup_context`
        return known["value"]

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.found = vars(output).pop("found", None) if $_is_eager() else None
        ctx.save_for_backward(*(a if $xp.is_tensor(a) else None for a in inputs))
        ctx.constants = [None if $xp.is_tensor(a) else a for a in inputs]

    @staticmethod
    def backward(ctx, upstream):
        pairs = zip(ctx.saved_tensors, ctx.constants, strict=True)
        given = $_by_name([constant if a is None else a for a, constant in pairs])
        given = $_checked(given, trusted=_INPUTS)
        wanted = [n for n, is_on in $_by_name(ctx.needs_input_grad).items() if is_on]
        found = {}
        if ctx.found is not None and $_is_final():
            found = $_by_variable(ctx.found)
        elif any(name in _WRT for name in wanted):  # again, so that it has derivatives
            found = $_by_variable(gradient.__wrapped__(**given))
        if rest := {name: given[name] for name in wanted if name not in _WRT}:
            found |= $xp.func.grad(lambda a: value.__wrapped__(**given | a))(rest)
        return tuple(upstream * found[n] if n in wanted else None for n in _INPUTS)
'''

TARGET = Target(
    title="PyTorch",
    xp="torch",
    imports={"xp": "import torch", "special": "from torch import special"},
    like="dtype={0:atom}.dtype, device={0:atom}.device",
    helpers=_HELPERS + QUICK_PROBIT,
    layer=_LAYER,
    layer_call="Loss.apply",
    spellings={
        "polygamma": "$_polygamma({order}, {0})",
        "truth": "{0:atom}.bool()",
        "pad": "$xp.nn.functional.pad({0}, {flat})",
        "sliding_window_view": "{0:atom}.unfold({axis}, {1}, 1)",
        "stop_gradient": "{0:atom}.detach()",
        "take": "$xp.take_along_dim({0}, {1:atom}.long(), {axis})",
        "convolve": '$_correlate({0}, {1:atom}.flip(0), "{mode}")',
        "correlate": '$_correlate({0}, {1}, "{mode}")',
        "permute": "{0:atom}.permute({order})",
        "tensordot": "$xp.tensordot({0}, {1}, dims={axes})",
    },
    astype="to",
    call="_uncast",
    takes_numbers=False,
    has_softmax=True,
)
