"""How many polynomial features there are, by the hockey-stick identity."""

import sympy as sp

import gradproof as gp

n = sp.Symbol("n", integer=True, positive=True)
d, k = sp.symbols("d k", integer=True, nonnegative=True)


def monomials(variables: sp.Expr, degree: sp.Expr) -> sp.Expr:
    """The number of monomials of exactly this degree."""
    return sp.binomial(degree + variables - 1, variables - 1, evaluate=False)


features = sp.binomial(n + d, n)

topic = gp.Topic("Polynomial features", order=30)
topic.say("How can a linear model fit a curve, and how many features does that take?")

topic.section("The setting")
topic.say("""
    A model need only be linear in its weights. Give it every monomial in $n$ inputs up to degree
    $d$ as a feature, such as $x_1^2 x_2$ of degree 3, and least squares fits a polynomial. All that
    was proved so far still holds, with a wider $X$. What remains is to count its columns.""")

topic.section("Monomials of one degree")
topic.say(r"""
    Let $N(n, k)$ count the monomials of degree exactly $k$. One input has a single monomial of each
    degree, and degree zero has only the constant. A monomial of degree $k + 1$ in $n + 1$ inputs
    either lacks the last input, or is that input times a monomial of degree $k$. So
    $N(n + 1, k + 1) = N(n, k + 1) + N(n + 1, k)$. These three rules fix every value of $N$.""")
topic.say(f"So it is enough to check that the binomial ${sp.latex(monomials(n, k))}$ obeys them.")
topic.claim("With one input it is 1.", monomials(1, k), 1)
topic.claim("At degree zero it is 1.", monomials(n, 0), 1)
topic.claim(
    "It obeys the recurrence.", monomials(n + 1, k + 1), monomials(n, k + 1) + monomials(n + 1, k)
)
topic.say(f"Therefore $N(n, k) = {sp.latex(monomials(n, k))}$.")

topic.section("All degrees together")
topic.result(
    "The hockey-stick identity adds up the degrees from 0 to $d$.",
    sp.Sum(monomials(n, k), (k, 0, d)),
    features,
)
topic.claim(
    "The number of inputs and the degree play the same part.",
    features,
    sp.factorial(n + d) / (sp.factorial(n) * sp.factorial(d)),
)

listed = {
    (inputs, degree): sorted(
        sp.itermonomials(sp.symbols(f"x1:{inputs + 1}"), degree),
        key=lambda monomial: (sp.total_degree(monomial), sp.default_sort_key(monomial)),
    )
    for inputs, degree in [(2, 3), (3, 2)]
}
topic.table(
    ["$n$", "$d$", "Count", "Monomials"],
    [
        [*size, len(found), ", ".join(f"${sp.latex(monomial)}$" for monomial in found)]
        for size, found in listed.items()
    ],
)
topic.confirm(
    "Both lists are as long as the formula says.",
    all(len(found) == features.subs({n: size[0], d: size[1]}) for size, found in listed.items()),
)
topic.say(f"""
    The count grows fast: 100 inputs at degree 5 give {int(features.subs({n: 100, d: 5})):,}
    features.""")

topic.section("A common mistake")
topic.mistake(
    "The constant is left out of the sum but not out of the total.",
    sp.Sum(monomials(n, k), (k, 1, d)),
    features,
)
topic.claim(
    "Without the constant there is one feature fewer.",
    sp.Sum(monomials(n, k), (k, 1, d)),
    features - 1,
)

if __name__ == "__main__":
    topic.run()
