"""Recognises that memory ran out, without importing the library that says so."""

ADVICE = (
    "out of memory; if nvidia-smi shows another process on the GPU, run the command again once that has ended, or "
    "else lower --batch_size or the model's size, in a new folder"
)
_SIGNS = ("RESOURCE_EXHAUSTED", "CUDA_ERROR_OUT_OF_MEMORY", "CUDA out of memory")


def is_out_of_memory(error: BaseException) -> bool:
    """Whether this is Python's, NumPy's, JAX's or PyTorch's way to say it."""
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in _SIGNS)
