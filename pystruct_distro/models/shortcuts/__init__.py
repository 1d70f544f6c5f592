"""Quick answers to pystruct's calls, for input that is plain dense arrays.

Most stock learners call a model three or four times per sample, and stacking and checking one
sample as a corpus takes far longer than its arithmetic. A shortcut does both in a kernel or two.
It raises `Unusual` for anything else, such as lists, sparse matrices and every kind of bad input,
and the model then takes its general way, which gives the result or the error.
"""
