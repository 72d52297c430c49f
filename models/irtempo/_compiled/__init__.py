"""The only place that touches the internals of numba, LLVM or PyTensor."""
