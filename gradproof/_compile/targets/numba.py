"""NumPy on blocks of rows in threads, with Numba's loops for the elementwise work."""

from dataclasses import replace

from gradproof._compile.targets import numpy

_HELPERS = '''
def _kernel(function):
    """Compiled at its first call, and kept on disk if this module was imported."""
    # What is kept can be loaded only under the same name of the module.
    function.__qualname__ = f"{function.__module__}.{function.__name__}"
    compiled = $numba.njit(function, nogil=True, error_model="numpy")
    if function.__module__ in $sys.modules:
        with $contextlib.suppress(RuntimeError, AttributeError):  # it has no file
            compiled.enable_caching()
    return compiled


def _in_one_type(function, args, kwargs):
    """Even unchecked, since a kernel makes its arrays in the type of any argument."""
    types = {getattr(a, "dtype", None) for a in (*args, *kwargs.values())}
    if len(types) == 1 and getattr(*types, "char", None) in ("d", "f"):
        return function(*args, **kwargs)

    def converted(*args, **kwargs):
        leading = dict(zip($_POSITIONAL, args, strict=False))
        given = leading | kwargs
        given |= $_arrays({name: given[name] for name in $_SHAPES if name in given})
        if any(getattr(a, "itemsize", 0) > 8 for a in given.values()):
            raise ValueError("Numba has no long double; use the numpy target")
        return function(*map(given.pop, leading), *args[len(leading) :], **given)

    return $_computed(converted, args, kwargs)


def _over_rows(block, count, dtype, work, width=0, shared=0, peaks=0):
    """The sums of what `block` gives for slices of the rows.

    A row takes about `work` additions, and has `width` numbers that should stay in the
    cache. Each block also reads or adds to matrices of `shared` numbers. The first
    `peaks` results are maxima. Sizes alone decide the slices and the order of the sums.
    """
    is_large = shared > 2**20  # such a product is left to the threads of BLAS
    least = min(2**24 // (width or 1), max($math.isqrt(shared) // 2, 64))
    most = max(100_000 // width, least) if width else 2**22 // work
    shares = 1 if is_large else min(count * work // 2**19 * 2, 4, count)
    blocks = max(-(-count // max(most, 1)), shares)
    if blocks <= 1:
        found = block(slice(0, count))
    else:
        found = $_in_order(block, count, blocks, peaks, 1 if is_large else blocks)
    found = [$xp.asarray(each, dtype)[()] for each in found]
    return found[0] if len(found) == 1 else found


def _flattened(*uses):
    """Calls a function of vectors with any arrays that broadcast.

    `uses` has, for each result, the places of the arguments that decide its shape.
    """

    def decorator(function):
        @$functools.wraps(function)
        def call(*args):
            shapes, arrays = list(map($xp.shape, args)), sorted(set().union(*uses))
            shape = $xp.broadcast_shapes(*(shapes[at] for at in arrays))
            shape = tuple(n or 1 for n in shape)  # a result may not use what is empty
            flat = list(args)
            for at in arrays:
                a = $xp.ones(1, args[at].dtype) if 0 in shapes[at] else args[at]
                flat[at] = $xp.broadcast_to(a, shape).reshape(-1)
            found = function(*flat)
            results = []
            for result, used in zip($_leaves(found), uses, strict=True):
                own = $xp.broadcast_shapes(*(shapes[at] for at in used))
                kept = (0,) * (len(shape) - len(own)) + tuple(map(slice, own))
                results.append(result.reshape(shape)[kept] if used else result)
            return results if isinstance(found, list) else results[0]

        return call

    return decorator


def _in_order(block, count, blocks, peaks, threads):
    """Each thread takes the next block, and adds up those whose turn has come."""
    tickets, waiting, lock = iter(range(blocks)), {}, $threading.Lock()
    found, turn = None, 0

    def joined(a, b):
        pairs = enumerate(zip(a, b, strict=True))
        return [$xp.maximum(x, y) if at < peaks else x + y for at, (x, y) in pairs]

    def work():
        nonlocal found, turn
        try:
            for at in tickets:
                rows = slice(at * count // blocks, (at + 1) * count // blocks)
                waiting[at] = block(rows)
                with lock:
                    while turn in waiting:
                        new = waiting.pop(turn)
                        found, turn = joined(found, new) if turn else new, turn + 1
        finally:
            list(tickets)  # after an error the other threads stop too

    $_in_threads(work, threads)
    return found


def _in_threads(work, most):
    """Runs it on as many threads as BLAS would use. Meanwhile BLAS uses one."""
    lock, pool, libraries = $_threads($os.getpid())
    with lock:
        limits = {library: library.get_num_threads() for library in libraries}
        allowed = max(limits.values(), default=most)  # some libraries only ever use one
        threads = min(most, allowed, $numba.config.NUMBA_NUM_THREADS)
        if threads > 1:
            others = []
            try:
                for library in libraries:
                    library.set_num_threads(1)
                with $contextlib.suppress(RuntimeError):  # no thread starts during exit
                    for _ in range(threads - 1):  # a context has NumPy's error settings
                        context = $contextvars.copy_context()
                        others.append(pool.submit(context.run, work))
                work()
            finally:
                errors = [other.exception() for other in others if not other.cancel()]
                for library, limit in limits.items():
                    library.set_num_threads(limit)
            for error in filter(None, errors):
                raise error
    if threads == 1:
        work()


@$functools.cache
def _threads(process):
    """All modules like this one take turns, since a process has one BLAS setting."""
    # After freeing this much, glibc keeps the memory of one block for the next.
    $xp.empty(2**22 - 2**12)
    libraries = $threadpoolctl.ThreadpoolController().select(user_api="blas")
    own = $threading.Lock(), $futures.ThreadPoolExecutor($numba.config.NUMBA_NUM_THREADS)
    shared = vars($threadpoolctl).setdefault(f"_gradproof_{process}", own)
    return *shared, libraries.lib_controllers


def _decay(x):
    """exp(x) for x <= 0, which a kernel computes in fewer steps."""
    return $xp.exp(x)


def _use_widest_vectors():
    """It returns `$_nothing`, and in a kernel it is `$_prefer_512_bits`."""


@$extending.type_callable($_use_widest_vectors)
def _nothing(context):
    return lambda: $numba.void


@$extending.lower_builtin($_use_widest_vectors)
def _prefer_512_bits(context, builder, signature, args):
    """Where Intel's processors have such vectors, LLVM must be told to use them."""
    set.add(builder.function.attributes, '"prefer-vector-width"="512"')
    return context.get_dummy_value()


@$_inlined
def _tile(width, least=1):
    """How many rows of this many numbers stay in the fastest cache."""
    rows = max(4_096 // width, least)
    return rows - rows % 16 if rows > 16 else rows


@$_inlined
def _run(A):
    """How many rows a product should take at once, to read memory in long runs."""
    by_columns = abs(A.strides[0]) < abs(A.strides[1])
    return 1_024 if by_columns else min(max(32_768 // A.shape[1], 4), 64)


def _add_product(A, v, out):
    """A kernel gets its code for this from `$_add_product_in_order`."""
    out[: A.shape[0]] += A @ v[: A.shape[1]]


@$extending.overload($_add_product, jit_options={"fastmath": {"contract", "reassoc"}})
def _add_product_in_order(A, v, out):
    """It reads A in the order of its memory."""

    def either(A, v, out):
        if abs(A.strides[0]) < abs(A.strides[1]):
            $_add_columns(A, v, out)
        else:
            $_add_dots(A, v, out)

    return {"C": $_add_dots, "F": $_add_columns}.get(A.layout, either)


@$_unordered
def _add_dots(A, v, out):
    """Four rows share the loads of v. Far apart, they keep the memory busiest."""
    m, n = A.shape
    gap, last = (m + 3) // 4, m - 1
    for i in range(gap):
        a, b = $_line(A, i), $_line(A, min(i + gap, last))
        c, d = $_line(A, min(i + 2 * gap, last)), $_line(A, min(i + 3 * gap, last))
        p = q = r = s = 0.0
        for j in range(n):
            p += a[j] * v[j]
            q += b[j] * v[j]
            r += c[j] * v[j]
            s += d[j] * v[j]
        for k in range(4):
            if i + k * gap < m:
                out[i + k * gap] += (p, q, r, s)[k]


@$_unordered
def _add_columns(A, v, out):
    (m, n), B = A.shape, A.T
    for j in range(0, n - 3, 4):
        a, b, c, d = $_line(B, j), $_line(B, j + 1), $_line(B, j + 2), $_line(B, j + 3)
        p, q, r, s = v[j], v[j + 1], v[j + 2], v[j + 3]
        for i in range(m):
            out[i] += p * a[i] + q * b[i] + r * c[i] + s * d[i]
    for j in range(n - n % 4, n):
        for i in range(m):
            out[i] += v[j] * B[j, i]


@$_inlined
def _line(A, i):
    return $xp.ascontiguousarray(A[i])
'''

TARGET = replace(
    numpy.TARGET,
    title="Numba",
    imports={
        "numba": "import numba",
        "xp": "import numpy as np",
        "threadpoolctl": "import threadpoolctl",
        "extending": "from numba import extending",
        "special": "from scipy import special",
    },
    helpers=f"{numpy.TARGET.helpers}\n{_HELPERS}",
    spellings={"polygamma": numpy.TARGET.spellings["polygamma"]},
    call="_in_one_type",
    fuses=True,
)
