"""Recognises that memory ran out, without importing the library that says so."""

ADVICE = (
    "out of memory; lower --batch_size or the model's size, and see with nvidia-smi whether another process holds the "
    "GPU. What was finished or checkpointed is kept"
)
_SIGNS = ("RESOURCE_EXHAUSTED", "CUDA_ERROR_OUT_OF_MEMORY", "CUDA out of memory")


def is_out_of_memory(error: BaseException) -> bool:
    """Whether this is Python's, NumPy's, JAX's or PyTorch's way to say it."""
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in _SIGNS)
