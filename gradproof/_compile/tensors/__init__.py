"""Expressions entry by entry, where sums can be regrouped whatever their spelling.

`lifting` goes there, `regrouping` and `softmax` rewrite, and `lowering` comes back.
"""
