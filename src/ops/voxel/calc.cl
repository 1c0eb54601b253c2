/* Interprets the steps of an expression, which the table lists. */
#include "ops/voxel/steps.cl"

INLINE void calc_voxel(const vxm_call *call, const calc_params *params, int x, int y, int z)
{
    uint32_t registers[CALC_REGISTERS];
    uint32_t inputs[VXM_MAX_INPUTS];
    registers[0] = 0;
    calc_load_inputs(call, x, y, z, inputs);
    for (int i = 0; i < params->steps; i++) {
        const calc_step step = ((GLOBAL const calc_step *)call->table)[i];
        uint32_t word = step.word;
        if (step.code == CALC_INPUT) {
            word = calc_input(inputs, step.word);
        } else if (step.code == CALC_POSITION) {
            word = calc_position(step.word, x, y, z);
        } else if (step.code != CALC_CONSTANT) {
            word = calc_apply(step.code, registers[step.of[0]], registers[step.of[1]], registers[step.of[2]], word);
        }
        registers[step.to] = word;
    }
    vxm_output(call, x, y, z, calc_result(registers[0], call->tile.out.type));
}

VXM_PLAIN_KERNEL(calc, calc_params)
