"""Compiling the chain, whose loops run over a few units. Unrolled, they take a tenth longer."""

from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler

from sgdatlas.numerics.jit import Function, kernel


class _Library(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        tuning = binding.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization = True
        tuning.loop_unrolling = tuning.loop_interleaving = False
        passes = binding.create_pass_builder(self._codegen._tm, tuning)
        passes.getModulePassManager().run(self._final_module, passes)


class _Compiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


def compact_kernel(function: Function) -> Function:
    """As `kernel`, but no loop is unrolled."""
    return kernel(function, pipeline_class=_Compiler)
