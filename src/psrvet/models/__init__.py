"""The model file, scoring on ONNX Runtime, and the built-in weights."""

from psrvet.models.file import builtin_models, load_model, save_model
from psrvet.models.model import Assessment, Model

__all__ = ["Assessment", "Model", "builtin_models", "load_model", "save_model"]
