"""Words around a formula that make a refutation unsafe.

The prose is never taken as a fact. A cue can turn a verdict into a skip, or decide that a relation
is no claim. Only English and Chinese have enough cues for their absence to mean anything.
"""

from __future__ import annotations

import re
from typing import Literal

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
    r"|rearrang\w+|boundary|equidistant|intersect\w*"
    r"|suppos\w+|assum\w+|want|need|find|is called|said to be|löse\w*|résou\w+|resolv\w+",
    "令.{0,30}(?:等于|为)|解得|求解|满足|约束|假设|假定|使得|条件|方程",
)
ZEROING = _cue(
    r"(?:set|setting|equat(?:e|ing)|put|putting|mak(?:e|ing))\b[^.]{0,60}\b(?:to|equals?)\s+(?:zero|0)",
    "令[^。]{0,30}(?:等于|为)\\s*[0零]",
)
CONSTRAINED = _cue(r"subject to|s\.t|constrain\w+", "约束")

PROBABILITY = _cue(
    r"probab\w+|densit\w+|distributions?|likelihoods?|posteriors?", "概率|分布|似然|確率|확률"
)
EXPECTATION = _cue(r"expect\w+|(?:co)?variances?", "期望|方差|期待値")
VARIANCE = _cue(
    r"(?:co)?variances?|gaussians?|deviations?|normal distributions?", "方差|高斯|正态|分散"
)
CONSTANT = _cue(r"constants?|independent of|not depend", "常数|常量|无关")
NOISE = _cue(
    r"independen\w+|(?:un)?correlat\w+|noises?|zero|orthogonal\w*|vanish\w*",
    "独立|相关|噪声|为0|为零",
)
CENTRED_NOISE = _cue(r"noises?|zero[- ]mean|mean (?:of )?(?:zero|0)", "噪声|零均值")
GENERAL = _cue(r"for (?:any|all|every) other|in general|an arbitrary|for a general", "一般")
NORMALISER = _cue(r"normali[sz]\w+|partition function|denominator", "归一化|配分函数|分母")
CHANGING = _cue(
    r"now .{0,40}(?:is|are|uses?)|instead|this time|replac\w+"
    r"|(?:for|with) (?:the|an?) [\w-]+ (?:error|loss|cost|model|activation)",
    "改为|改用|换成",
)
PENALISING = _cue(
    r"(?:add|includ|introduc)\w* .{0,40}(?:penalty|regulari[sz]\w+|weight decay)"
    r"|with (?:an? |the )?(?:\S+ )?(?:penalty|regulari[sz]ation|weight decay)|regulari[sz]ed",
    "(?:加[上入]|引入).{0,12}(?:正则|惩罚)",
)
DEPENDING = _cue(r"depends? on|function of|penalty|regulari[sz]\w+", "依赖|正则|惩罚")
IMMEDIATE = _cue(r"immediate\w*|direct\w*|explicit\w*|local\w*|truncat\w+", "直接")
BACKWARD = _cue(r"back-?\s?prop\w*|backward pass\w*", "反向传播")
MARKOV = _cue(r"markov\w*|state[- ]space models?|hmms?", "马尔[可科]夫|马氏|状态空间")
NO_SIGMOID = _cue(r"relu|tanh|(?:any|some|arbitrary|generic) (?:non-?linear|activation)\w*")
DATA_LAW = _cue(r"(?:true|real|empirical) data distribution")
STARTING = _cue(r"initiali[sz]\w+|initially|start\w* (?:with|from|at)", "初始化")
FUNCTION_OF = _cue(r"function of|respect to|terms? (?:in|of|with)|depend\w* on|involv\w+", "关于")
SOLVING = _cue(r"solv\w+|solution|rearrang\w+", "解得|求解|整理")
SUPPOSING = _cue(r"if|when|whenever|case", "如果|若|当(?!然|前)")
RECALLING = _cue(
    r"recall\w*|remember|same (?:cost|loss|objective|function)|once more|equivalently|as before"
    r"|(?:re-?)?writ\w+ (?:(?:this|it|out) )?as",
    "回顾|回忆|可以写成|可写为|改写",
)
LOG_BASE = _cue(r"base[- ](?:2|10|two|ten)|bits|decibels?", "为底|比特")
ROWS = _cue("row[- ]vectors?", "行向量")
CLASS = _cue(
    r"(?:positive|negative) (?:example|sample|class|label|case|instance|pair)s?|if|when|otherwise",
    "正例|负例|正样本|负样本|当(?!然|前)|若",
)
INEXACT = _cue(
    r"up to|(?:ignor|dropp|omitt|neglect|discard|absorb)ing|approximat\w+|roughly"
    r"|(?:we|can|may|be|are|just|us) (?:\w+ )?(?:ignor|drop|omit|neglect|discard|absorb)\w*"
    r"|proportional|first[- ]order (?:in|terms)|taylor|for (?:small|large)"
    r"|(?:factor|constant) .{0,40}(?:learning rate|step size)"
    r"|straight[- ]through|surrogate|semi-gradient|stop[- ]gradient|detach\w*"
    r"|(?:treat\w*|hold\w*|held|keep\w*|regard\w*) .{0,40}(?:constant|fixed)",
    "忽略|省略|略去|近似|去掉|正比|无关",
)
SQUARE = _cue(r"invertible|non-?singular|is square|be square|square matri\w+", "可逆|方阵|非奇异")
SPECIAL = _cue(
    r"orthogonal|orthonormal|unit[- ]variance|cente?red|zero[- ]mean|mean zero|standardi[sz]ed"
    r"|commut\w+|is diagonal|be diagonal|diagonal matrix|triangular|skew\S*|eigen\w+|perpendicular"
    r"|idempotent|projection|pseudo-?inverse|sample mean",
    "正交|中心化|标准化|幂等|对角矩阵|对角阵|特征向量|特征值|垂直",
)
DENYING = _cue(
    r"(?:false|not true|not the case) that|does not hold|(?:a|the|common) mistake", "不成立"
)
HOLDING = _cue(r"(?:treat\w*|hold\w*|held|keep\w*|regard\w*) .{0,60}(?:constant|fixed)")
NEGATING = _cue(
    r"its negative|the negative of|negat(?:e|ed|ing)|(?:flip|revers)\w*|opposite", "相反数|取负"
)
CENTRED = _cue(r"cente?red|zero[- ]mean|mean zero", "中心化")
CONTINUING = _cue(
    r"simplif\w+|expand\w*|rearrang\w+|substitut\w+|plug\w*|solv\w+|multipl\w+|divid\w+|factor\w*"
    r"|collect\w*|therefore|thus|hence|gives?|yields?|recall\w*|rewrit\w+|we (?:get|have|obtain)",
    "化简|展开|代入|整理|所以|因此|可得|得到|解得|从而",
)
CONTRASTING = _cue(
    r"for|if|when|other\w*|negative|instead|while|whereas|second|alternativ\w+|or|similarly|likewise"
    r"|case|but|however|conversely|with",
    "如果|若|当|否则|另|或|同理|类似|对于",
)
RENAMING = _cue(
    r"from (?:here|now) on|henceforth|redefin\w+|renam\w+|re-?us\w+|abus\w+ (?:of )?notation"
    r"|now (?:denotes?|means?|stands?)",
    "重新定义|重新记|仍记",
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
_ARRAY = r"\b(?:matri(?:x|ces)|vectors?)\b|矩阵|向量"
_ARRAY_BEFORE = re.compile(rf"(?:{_ARRAY})(?: is| are|为|是)?\s*$", re.IGNORECASE)
_ARRAY_AFTER = re.compile(
    rf"\s*(?:(?:is|are|be|denotes?) (?:(?:an?|the) )?(?:[\w-]+ )?|[为是]\w{{0,4}}?)(?:{_ARRAY})"
    r"(?! (?:norm|length|size|dimension|ent|el|comp|index)|的)"
)
_NOUNS = "matrix|matrices|vectors?|labels?|targets?|矩阵|向量"
_COPULA = (
    r"(?:(?:which |that )?(?:is|are|be|denotes?|为|是)\s*(?:(?:an?|the|real|square) )*|(?=one))"
)
_DENIAL = _cue(r"not|\w+n't|non|no|skew|anti|cross|unless|instead|whether|without|rather", "非|不")
_KINDS: dict[str, Domain | Literal["unit"]] = {
    r"one[- ]?hot|独热": Domain.ONE_HOT,
    r"(?:symmetric(?:,| and)? )?positive[- ]definite|正定": Domain.POS_DEF,
    r"symmetric|covariance(?= matri)|precision(?= matri)|对称|协方差(?=矩阵)": Domain.SYMMETRIC,
    r"probability vector": Domain.SIMPLEX,
    r"unit(?:[- ](?:length|norm))?(?= vector)|单位(?=向量)": "unit",
    r"ortho(?:normal|gonal)(?= matri)|正交(?=矩阵)": "unit",
}
_LAYOUTS = {
    "numerator": _cue("numerator[- ](?:layout|convention)", "分子布局"),
    "denominator": _cue(
        r"denominator[- ](?:layout|convention)"
        r"|(?:gradient|derivative)s? [^.]{0,40}(?:same shape|the shape of|column vectors?)",
        "分母布局",
    ),
}
_ENGLISH = _cue(
    r"the|and|with|for|that|this|then|thus|hence|therefore|are|by|from|let|where|which|it|its|to"
    r"|have|gives?|gets?|take|given|now|also|but|or|if|when|\w{3,}ing"
)
_OTHER_SCRIPT = re.compile(r"(?![\u4e00-\u9fff\u1d00-\u2bff])[^\W\d\x00-\u03ff]{2}|[ά-ώ]{4}")
_SENTENCE_END = re.compile(r"[.!?]\s+|[。！？]|\n\s*\n")


def may_state(domain: Domain, words: str) -> bool:
    """Whether the words could say that something lies in this domain."""
    if domain.is_symmetric:
        return bool(_SYMMETRY.search(_DENIED.sub("", words)))
    cue = _LABELS if domain.is_discrete or domain.sums_to_one else _SIGNS
    return bool(cue.search(words))


def is_likelihood(words: str) -> bool:
    """Whether the words speak of one, and so of a function of the parameters."""
    others = _cue("posteriors?|priors?", "后验|先验")
    return bool(_cue("likelihoods?", "似然").search(words)) and not others.search(words)


def says_something(words: str) -> bool:
    """Whether there is more than "the gradient is", in whatever language."""
    return sum(map(str.isalpha, _NEUTRAL.sub("", words))) > 3


def is_foreign(words: str) -> bool:
    """Whether the words are in a language whose cues we lack."""
    if _OTHER_SCRIPT.search(words):
        return True
    is_chinese = re.search(r"[\u4e00-\u9fff]", words)
    return not is_chinese and 12 * len(_ENGLISH.findall(words)) < len(re.findall(r"\w{2,}", words))


def names_an_array(before: str, after: str) -> bool:
    """As in "the gain matrix is" before a name, or "is a column vector" after it."""
    return bool(_ARRAY_BEFORE.search(before[-24:]) or _ARRAY_AFTER.match(after))


def kind_of(before: str, after: str) -> Domain | Literal["unit"] | None:
    """What the words just before or after a name say that it is."""
    if _DENIAL.search(before):
        return None
    of_columns = re.search(r"columns of\W*(?:and\W*)?$", before) and re.match(
        " ?are orthonormal", after
    )
    if of_columns or re.match(r" ?ha(?:s|ve) orthonormal columns", after):
        return "unit"
    for words, kind in _KINDS.items():
        ahead = rf"(?<![a-z])(?:{words})(?:[ -](?:encod\w+|real|square))?(?: ?(?:{_NOUNS}))?\s*$"
        behind = rf"{_COPULA}(?:{words})(?! of| to| with| and \w)"
        is_ahead = re.search(ahead, before[-64:], re.IGNORECASE)
        if is_ahead or re.match(behind, after.lstrip(" ,"), re.IGNORECASE):
            return kind
    return None


def calls_random(before: str, after: str) -> bool:
    ahead = re.search(r"random (?:variables?|vectors?)\s*$|随机变量$", before[-24:])
    return bool(ahead or re.match(r"\s*(?:is|are|be) (?:an? |two )?(?:\w+ )?random", after))


def calls_independent(words: str) -> bool:
    is_said = re.search(
        r"(?<!linearly )(?<!conditionally )\bindependen|(?<!条件)独立", words, re.IGNORECASE
    )
    is_said = is_said or re.search(r"uncorrelated|不相关", words, re.IGNORECASE)
    return bool(is_said) and not _DENIAL.search(words.replace("不相关", ""))


def calls_cumulative(before: str, after: str) -> bool:
    words = r"(?:\bcdf\)?|cumulative(?: \w+){0,2}|(?<!probability )distribution function|分布函数)"
    ahead = re.search(rf"{words}(?: is| be|为|是)?[\s,:：]*$", before[-48:], re.IGNORECASE)
    return bool(ahead or re.match(rf"\s*{_COPULA}(?:its )?{words}", after, re.IGNORECASE))


def sense(words: str) -> Literal["min", "max"] | None:
    """Whether the words seek a least value or a greatest, if they seek just one of them."""
    least, most = (
        bool(_cue(f"{x}imi[sz]\\w+|{x}imum", y).search(words))
        for x, y in (("min", "最小"), ("max", "最大"))
    )
    return None if least == most else "min" if least else "max"


def layouts(words: str) -> set[str]:
    return {name for name, cue in _LAYOUTS.items() if cue.search(words)}


def sentences(words: str) -> list[str]:
    return _SENTENCE_END.split(words)
