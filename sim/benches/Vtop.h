// The model as cocotb's main program sees it. An edge of cocotb's clock takes several VPI calls,
// which cost more than a small core does. So while the harness is busy, and the bench only waits
// for it, the clock is toggled here.
#include "Vharness.h"

struct Vtop : Vharness {
    using Vharness::Vharness;

    void eval_step() {
        Vharness::eval_step();
#if !VM_TRACE  // a waveform needs time to pass
        while (clk && busy && !Verilated::gotFinish()) {
            clk = 0;
            Vharness::eval_step();
            clk = 1;
            Vharness::eval_step();
        }
#endif
    }
};
