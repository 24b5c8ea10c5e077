// Registers the DirectX target when clang or llc loads the plugin.

extern "C" {
void LLVMInitializeDirectXTargetInfo();
void LLVMInitializeDirectXTarget();
void LLVMInitializeDirectXTargetMC();
void LLVMInitializeDirectXAsmPrinter();
}

__attribute__((constructor)) static void registerTarget() {
  LLVMInitializeDirectXTargetInfo();
  LLVMInitializeDirectXTarget();
  LLVMInitializeDirectXTargetMC();
  LLVMInitializeDirectXAsmPrinter();
}
