"""A PyTensor graph and its gradient, run without compiling it.

Compiling a model's graph takes a minute or more, and every plug-in, prior or edit makes another graph. But
once the data are known, so is every shape and index, and all that is left is arithmetic on runs of numbers.
That arithmetic is recorded on a *tape* in a fraction of a second, and one small compiled loop plays it.

`graphs` reads PyTensor's operations, `arithmetic` has the functions that they come down to, `recording`
writes them and their derivatives on the tape, `backward` shortens the latter, and `playing` runs it.
"""
