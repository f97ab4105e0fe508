"""How LLVM optimises helpers, and the kernels whose loops are short.

numba optimises each function together with all that it calls, and makes machine code of that. The
right-hand side of the ODEs lies five calls deep, so it would be built five times for one use. Its
kernel would then take 1.7 times as long to compile, which earns this use of numba's private parts.

A loop over a few units is over before its unrolled form has begun to pay.
"""

from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler


class _LibraryForCallers(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        both = zip(self._shared_module.functions, self._final_module.functions, strict=True)
        for shared, own in both:
            if not own.is_declaration:
                # LLVM makes no code for the second kind.
                shared.linkage, own.linkage = "linkonce_odr", "available_externally"


class HelperCompiler(compiler.Compiler):
    """Leaves the optimising and the machine code to the kernel that the function ends up in."""

    def compile_extra(self, function: Any) -> Any:
        generator = self.state.targetctx.codegen()
        self.state.library = _LibraryForCallers(generator, function.__qualname__)
        return super().compile_extra(function)


class _CompactLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        tuning = binding.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_unrolling = tuning.loop_interleaving = tuning.loop_vectorization = False
        passes = binding.create_pass_builder(self._codegen._tm, tuning)
        passes.getModulePassManager().run(self._final_module, passes)


class CompactCompiler(compiler.Compiler):
    """Optimises a kernel once, where numba does so twice, and leaves its loops as they are."""

    def compile_extra(self, function: Any) -> Any:
        generator = self.state.targetctx.codegen()
        self.state.library = _CompactLibrary(generator, function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)
