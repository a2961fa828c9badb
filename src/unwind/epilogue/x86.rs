//! What an x86 instruction does to the stack and the registers.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess,
    OpKind, Register,
};

use super::machine::{Flow, Machine, Value};
use crate::arch::Arch;

fn decode(arch: Arch, code: &[u8], address: u64) -> Instruction {
    Decoder::with_ip(8 * arch.word_bytes() as u32, code, address, DecoderOptions::NONE).decode()
}

/// Whether the code asks at once for its thread or process to end, as what lies beneath the first
/// function of a musl thread or of a Boost coroutine does. Both put `hlt` after the request.
pub fn exits(arch: Arch, mut code: &[u8]) -> bool {
    const MAX_INSTRUCTIONS: usize = 4;
    for _ in 0..MAX_INSTRUCTIONS {
        let instruction = decode(arch, code, 0);
        code = code.get(instruction.len()..).unwrap_or_default();
        match instruction.flow_control() {
            FlowControl::Next => {}
            FlowControl::Call | FlowControl::Interrupt => return code.first() == Some(&0xf4),
            _ => break,
        }
    }
    false
}

/// Returns the instruction's length as well.
pub fn execute(
    machine: &mut Machine,
    code: &[u8],
    address: u64,
    effects: &mut InstructionInfoFactory,
) -> (Flow, u64) {
    let instruction = decode(machine.arch, code, address);
    let target = instruction.near_branch_target();
    let flow = match instruction.flow_control() {
        _ if matches!(instruction.mnemonic(), Mnemonic::Hlt | Mnemonic::Int3) => Flow::Stop,
        // 32-bit code finds its own address by calling the next instruction.
        FlowControl::Call if target == instruction.next_ip() => {
            let own_address = machine.unknown();
            machine.push(own_address);
            Flow::Next
        }
        FlowControl::Call if instruction.is_call_near() => Flow::Call(Some(target)),
        FlowControl::IndirectCall => Flow::Call(None),
        FlowControl::UnconditionalBranch => Flow::Jump(target),
        FlowControl::ConditionalBranch => Flow::Branch(target),
        FlowControl::IndirectBranch if instruction.is_ip_rel_memory_operand() => Flow::TailCall,
        FlowControl::IndirectBranch => Flow::IndirectJump,
        FlowControl::Return => Flow::Return,
        FlowControl::Exception => Flow::Stop,
        _ => {
            if move_word(machine, &instruction).is_none() {
                forget_what_it_writes(machine, &instruction, effects);
            }
            Flow::Next
        }
    };
    (flow, instruction.len() as u64)
}

/// Of the whole register that this is a part of.
fn slot(arch: Arch, register: Register) -> Option<usize> {
    let number = register.is_gpr().then(|| register.full_register().number())?;
    Some(if arch == Arch::X86_64 && number < 8 { [0, 2, 1, 3, 7, 6, 4, 5][number] } else { number })
}

fn word_slot(arch: Arch, register: Register) -> Option<usize> {
    slot(arch, register).filter(|_| register.size() as u64 == arch.word_bytes())
}

fn address(machine: &Machine, instruction: &Instruction) -> Option<Value> {
    let base = word_slot(machine.arch, instruction.memory_base())?;
    (instruction.memory_index() == Register::None && !instruction.has_segment_prefix())
        .then(|| machine.registers[base].plus(instruction.memory_displacement32().cast_signed()))
}

/// The instructions that frames are made and unmade with. `None`, with nothing done, for any other.
fn move_word(machine: &mut Machine, instruction: &Instruction) -> Option<()> {
    let (arch, address) = (machine.arch, address(machine, instruction));
    let register = |operand| word_slot(arch, instruction.op_register(operand));
    let constant = || Some(instruction.try_immediate(1).ok()? as i32);
    let (to, value) = match (instruction.mnemonic(), instruction.op0_kind(), instruction.op1_kind())
    {
        (Mnemonic::Mov, OpKind::Memory, OpKind::Register) => {
            machine.store(address?, machine.registers[register(1)?]);
            return Some(());
        }
        (Mnemonic::Push, OpKind::Register, _) => {
            machine.push(machine.registers[register(0)?]);
            return Some(());
        }
        (Mnemonic::Leave, ..) => {
            let frame_pointer = arch.frame_pointer_slot();
            machine.registers[arch.stack_pointer_slot()] = machine.registers[frame_pointer];
            (frame_pointer, machine.pop())
        }
        (_, OpKind::Memory, _) => return None,
        (Mnemonic::Pop, ..) => (register(0)?, machine.pop()),
        (Mnemonic::Mov, _, OpKind::Register) => (register(0)?, machine.registers[register(1)?]),
        (Mnemonic::Mov, _, OpKind::Memory) => (register(0)?, machine.load(address?)),
        (Mnemonic::Lea, ..) => (register(0)?, address?),
        (Mnemonic::Add, ..) => (register(0)?, machine.registers[register(0)?].plus(constant()?)),
        (Mnemonic::Sub, ..) => {
            (register(0)?, machine.registers[register(0)?].plus(constant()?.wrapping_neg()))
        }
        _ => return None,
    };
    machine.registers[to] = value;
    Some(())
}

fn forget_what_it_writes(
    machine: &mut Machine,
    instruction: &Instruction,
    effects: &mut InstructionInfoFactory,
) {
    let (effects, arch) = (effects.info(instruction), machine.arch);
    let writes = |access| {
        !matches!(
            access,
            OpAccess::None | OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess
        )
    };
    let unknown = machine.unknown();
    if let Some(address) = address(machine, instruction)
        && instruction.op0_kind() == OpKind::Memory
        && writes(effects.op0_access())
    {
        machine.store(address, unknown);
    }
    let top = machine.stack_pointer();
    let written = effects.used_registers().iter().filter(|used| writes(used.access()));
    written.filter_map(|used| slot(arch, used.register())).for_each(|slot| machine.clobber(slot));
    let moved = instruction.stack_pointer_increment();
    if moved != 0 {
        machine.registers[arch.stack_pointer_slot()] = top.plus(moved);
        machine.store(top.plus(moved.min(0)), unknown);
    }
}
