"""Expressions entry by entry, where sums can be regrouped whatever their spelling.

`lifting` goes there, `sums` and `regrouping` rewrite, and `lowering` comes back.
"""
