from gradproof._calculus import derive
from gradproof._printing.text import text
from gradproof._read.sheet import read_sheet

DATA = "X: Real[m, n]; y: Binary[m]; w: Real[n]\n"
CLASSES = "X: Real[m, n]; Y: OneHot[m, K]; W: Real[K, n]\n"
CROSS_ENTROPY = "\nJ = -mean(y*log(p) + (1 - y)*log(1 - p))"


def derived(source, wrt, order=1):
    sheet = read_sheet(source)
    scope = sheet.scope
    return derive(scope["J"], scope[wrt], order=order, names=sheet.definitions, taken=scope)


def printed(form):
    """The new definitions and then the formula, which must be proved."""
    assert form.proof, form.proof
    definitions = (f"{each.name} = {text(each.args[0])}" for each in form.where)
    return "; ".join([*definitions, text(form.expr)])


def network(layers, activation="tanh({})"):
    lines, inputs = [f"X: Real[m, n0]; Y: OneHot[m, n{layers}]"], "X"
    for k in range(1, layers + 1):
        scores, inputs = f"{inputs} @ W{k} + b{k}", f"H{k}"
        output = activation.format(scores) if k < layers else f"softmax({scores}, axis=1)"
        lines += [f"W{k}: Real[n{k - 1}, n{k}]; b{k}: Real[n{k}]", f"{inputs} = {output}"]
    return "\n".join([*lines, f"J = -sum(Y * log({inputs})) / m"])
