"""Words around a formula that make a refutation unsafe.

The prose is never taken as a fact. A cue can turn a refutation into a skip, or decide that a
relation is no claim, and a missing cue proves nothing: other languages get fewer cues.
"""

from __future__ import annotations

import re

from gradproof._expression.domains import Domain


def _cue(words: str, unspaced: str = "") -> re.Pattern[str]:
    """`unspaced` is for scripts that put no space between words."""
    return re.compile(rf"\b(?:{words})\b" + f"|{unspaced}" * bool(unspaced), re.IGNORECASE)


WHERE = _cue(
    "where|with|here|wherein|in which|wobei|mit|où|avec|donde|onde|dove|где",
    "其中|这里|式中|ここで|ただし|여기서",
)
CONDITION = _cue(
    r"if|iff|when|whenever|unless|provided|otherwise|else|in (?:the|this|that) (?:\w+ )?case"
    r"|wenn|falls|si|lorsque|cuando|если|при",
    "如果|若(?!令|干)|当(?!然|前)|否则|时[,，:：]|情况|場合|とき|경우",
)
EQUATION = _cue(
    r"solv\w+|sett?(?:ing)? .{0,60}(?:zero|equal|0)|equating|satisf\w+|such that|subject to|s\.t"
    r"|constraints?|requir\w+|must|conditions?|equations? (?:for|in)|normal equations?|roots?"
    r"|at (?:the|an?) (?:optimum|minimum|maximum|solution)|stationary|fixed point"
    r"|rearrang\w+"
    r"|suppos\w+|assum\w+|want|need|find|is called|said to be|löse\w*|résou\w+|resolv\w+",
    "令.{0,30}(?:等于|为)|解得|求解|满足|约束|假设|假定|使得|条件|方程",
)
CONSTRAINED = _cue(r"subject to|s\.t|constrain\w+", "约束")

LOG_BASE = _cue(r"base[- ](?:2|10|two|ten)|bits|decibels?", "为底|比特")
ROWS = _cue("row[- ]vectors?", "行向量")
CLASS = _cue(
    r"(?:positive|negative) (?:example|sample|class|label|case|instance|pair)s?|if|when|otherwise",
    "正例|负例|正样本|负样本|当(?!然|前)|若",
)
INEXACT = _cue(
    r"up to|(?:ignor|dropp|omitt|neglect|discard|absorb)ing|approximat\w+|roughly"
    r"|(?:we|can|may|be|are|just|us) (?:\w+ )?(?:ignor|drop|omit|neglect|discard|absorb)\w*"
    r"|(?:false|not true|not the case) that|does not hold"
    r"|proportional|first[- ]order (?:in|terms)|taylor|for (?:small|large)"
    r"|(?:factor|constant) .{0,40}(?:learning rate|step size)"
    r"|straight[- ]through|surrogate|semi-gradient|stop[- ]gradient|detach\w*"
    r"|(?:treat\w*|hold\w*|held|keep\w*|regard\w*) .{0,40}(?:constant|fixed)",
    "忽略|省略|略去|近似|去掉|正比|无关",
)
SPECIAL = _cue(
    r"orthogonal|orthonormal|unitary|rotation|unit[- ](?:vectors?|length|norm|variance)"
    r"|normali[sz]ed|cente?red|zero[- ]mean|mean zero|standardi[sz]ed|idempotent|projection"
    r"|commut\w+|is diagonal|be diagonal|diagonal matrix|triangular|skew\S*|eigen\w+|perpendicular"
    r"|pseudo-?inverse|sample mean",
    "正交|单位向量|中心化|标准化|幂等|对角矩阵|对角阵|特征向量|特征值|垂直",
)
OTHER_ACTIVATION = _cue("softmax|tanh|relu|activation|nonlinearity|non-linearity", "激活")
SIGMOID = _cue("sigmoid|logistic", "对数几率|逻辑")

_SYMMETRY = _cue(
    r"symmetric\w*|symmetry|(?:semi-?)?definite|covariance|precision|hermitian|gram|kernel|hessian"
    r"|psd|spd|symmetrisch\w*|symétrique|simétrica|симметрич\w*",
    "对称|正定|协方差|対称|대칭",
)
_LABELS = _cue(
    r"one[- ]?hot|binary|bernoulli|indicators?|probability (?:vector|distribution)|sums? to|simplex"
    r"|1-of-\w",
    "独热|概率分布|二分类|伯努利",
)
_SIGNS = _cue(r"positive|non-?negative|probabilit\w+|variance|deviation", "正数|非负|概率|方差")
_DENIED = re.compile(
    r"(?:\bnot|\bnon|n't|\bno|不|非|未必)[^.,;。]{0,24}?(?:symmetr|对称)\w*|\basymmetr\w*",
    re.IGNORECASE,
)
_NEUTRAL = _cue(
    r"the|its?|their|this|an?|of|to|in|by|as|and|so|then|thus|hence|therefore|we|is|are|be|has|have"
    r"|with respect|gets?|gives?|finds?|reads?|yields?|obtains?|should|not|given|follows|chain rule"
    r"|gradients?|derivatives?|partial|jacobian|hessian|differentiat\w+|entries|formula|claim\w*"
    r"|loss|cost|objective|function|softmax|hinge|squared|huber|relu|weights?|inputs?|logits?"
)
_SENTENCE_END = re.compile(r"[.!?]\s+|[。！？]|\n\s*\n")


def may_state(domain: Domain, words: str) -> bool:
    """Whether the words could say that something lies in this domain."""
    if domain.is_symmetric:
        return bool(_SYMMETRY.search(_DENIED.sub("", words)))
    cue = _LABELS if domain.is_discrete or domain.sums_to_one else _SIGNS
    return bool(cue.search(words))


def says_something(words: str) -> bool:
    """Whether there is more than "the gradient is", in whatever language."""
    return sum(map(str.isalpha, _NEUTRAL.sub("", words))) > 3


def sentences(words: str) -> list[str]:
    return _SENTENCE_END.split(words)
