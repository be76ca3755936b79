"""What runs a submission with no judge. It needs only torch, and `package` copies all of it.

The judge uses the parts that read a call of `load_inline`, so a package builds what was judged.
"""
