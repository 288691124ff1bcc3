"""Functions as operators of torch, which the compiler leaves whole and autograd may have a formula for."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])


def operator(
    name: str, empty: Callable[..., Any], backward: Callable[..., Any] | None = None
) -> Callable[[Function], Function]:
    """Registers `sketchdist::name`. `empty` makes results of the right shapes, and `backward` has the inputs saved.

    An operator's first call imports the compiler, which takes seconds. So it is called only when traced or to find
    gradients, and otherwise the function itself is.
    """

    def register(function: Function) -> Function:
        registered = torch.library.custom_op(f"sketchdist::{name}", function, mutates_args=())
        registered.register_fake(empty)
        if backward:
            registered.register_autograd(backward, setup_context=_keep_inputs)

        @functools.wraps(function)
        def call(*inputs: Any) -> Any:
            traced = torch.compiler.is_compiling() or type(inputs[0]) is not Tensor
            if traced or (backward is not None and _need_gradients(inputs)):
                return registered(*inputs)
            return function(*inputs)

        return cast(Function, call)

    return register


def _need_gradients(inputs: tuple[Tensor, ...]) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs)


def _keep_inputs(ctx: Any, inputs: tuple[Tensor, ...], output: Any) -> None:
    ctx.save_for_backward(*inputs)
