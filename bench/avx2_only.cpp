// Preloaded, this hides every vector extension after AVX2 from one process. Linux makes CPUID fault, and the handler
// answers in its place. Threads inherit the setting.
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdio>

namespace {

template <class... Positions>
constexpr uint32_t bits(Positions... positions) {
  return ((1U << static_cast<uint32_t>(positions)) | ...);
}

// The parts of the processor's state that only AVX-512 writes: the masks, and what it adds to the vectors.
constexpr uint32_t kAvx512State = bits(5, 6, 7);

bool allow_cpuid(bool allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed ? 1 : 0) == 0; }

void answer_cpuid(int signal_number, siginfo_t* info, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const auto* code = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);  // NOLINT(performance-no-int-to-ptr)
  if (info->si_code != SI_KERNEL || code[0] != 0x0F || code[1] != 0xA2) {
    std::signal(signal_number, SIG_DFL);  // A real fault.
    std::raise(signal_number);
    return;
  }
  const auto leaf = static_cast<uint32_t>(registers[REG_RAX]);
  const auto subleaf = static_cast<uint32_t>(registers[REG_RCX]);
  uint32_t eax = 0;
  uint32_t ebx = 0;
  uint32_t ecx = 0;
  uint32_t edx = 0;
  allow_cpuid(true);
  __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
  allow_cpuid(false);
  if (leaf == 7 && subleaf == 0) {
    ebx &= ~bits(16, 17, 21, 26, 27, 28, 30, 31);  // AVX-512 F, DQ, IFMA, PF, ER, CD, BW and VL.
    ecx &= ~bits(1, 6, 11, 12, 14);                // VBMI, VBMI2, VNNI, BITALG and VPOPCNTDQ.
    edx &= ~bits(2, 3, 8, 22, 23, 24, 25);         // 4VNNIW, 4FMAPS, VP2INTERSECT, FP16 and AMX.
  } else if (leaf == 7 && subleaf == 1) {
    eax &= ~bits(4, 5, 21, 23);     // AVX-VNNI, AVX-512 BF16, AMX-FP16 and AVX-IFMA.
    edx &= ~bits(4, 5, 8, 10, 19);  // AVX-VNNI-INT8, AVX-NE-CONVERT, AMX-COMPLEX, AVX-VNNI-INT16 and AVX10.
  }
  registers[REG_RAX] = eax;
  registers[REG_RBX] = ebx;
  registers[REG_RCX] = ecx;
  registers[REG_RDX] = edx;
  registers[REG_RIP] += 2;
}

[[gnu::constructor]] void start() {
  struct sigaction action = {};
  action.sa_sigaction = answer_cpuid;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);
  if (allow_cpuid(false)) return;
  std::perror("cannot hide AVX-512, because this machine cannot make CPUID fault");
  _exit(1);
}

}  // namespace

// Whether this thread has used AVX-512's registers since the last call. The processor tracks which parts of its state
// have left their initial values, and restoring from an empty area puts them back.
extern "C" [[gnu::visibility("default")]] bool used_avx512() {
  uint32_t in_use = 0;
  asm volatile("xgetbv" : "=a"(in_use) : "c"(1) : "edx");
  alignas(64) static uint8_t empty_area[4096];
  asm volatile("xrstor %0" : : "m"(empty_area), "a"(kAvx512State), "d"(0));
  return (in_use & kAvx512State) != 0;
}
