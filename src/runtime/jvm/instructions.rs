//! What the instructions around an address tell of a frame that is not at its full size.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, Register};

/// Between the first instruction that undoes a frame and the return.
const MAX_EPILOGUE: usize = 6;
/// Between a loop's safepoint and its jump back.
const MAX_LOOP_END: usize = 12;

/// A frame's bytes below its return address, and whether the first word is the caller's frame pointer.
pub type Depth = (u64, bool);

fn from(code: &[u8], offset: u64) -> impl Iterator<Item = Instruction> {
    Decoder::with_ip(
        64,
        code.get(offset as usize..).unwrap_or_default(),
        offset,
        DecoderOptions::NONE,
    )
    .into_iter()
}

fn add(depth: Depth, instruction: &Instruction) -> Depth {
    match (instruction.mnemonic(), instruction.op0_register()) {
        (Mnemonic::Push | Mnemonic::Pop, register) => {
            (depth.0.wrapping_add(8), depth.1 || register == Register::RBP)
        }
        (Mnemonic::Add | Mnemonic::Sub, Register::RSP) => {
            (depth.0.wrapping_add(instruction.try_immediate(1).unwrap_or(0)), depth.1)
        }
        _ => depth,
    }
}

pub fn depth_in_prologue(code: &[u8], offset: u64) -> Depth {
    from(code, 0).take_while(|it| it.ip() < offset).fold((0, false), |depth, it| add(depth, &it))
}

/// `None` unless a return is near.
pub fn depth_in_epilogue(code: &[u8], offset: u64) -> Option<Depth> {
    let mut depth = (0, false);
    for instruction in from(code, offset).take(MAX_EPILOGUE) {
        match instruction.flow_control() {
            FlowControl::Return => return Some(depth),
            _ if matches!(
                instruction.mnemonic(),
                Mnemonic::Leave | Mnemonic::Push | Mnemonic::Sub
            ) =>
            {
                break;
            }
            FlowControl::Next | FlowControl::ConditionalBranch => depth = add(depth, &instruction),
            _ => break,
        }
    }
    None
}

pub fn follows_call(code: &[u8], offset: u64) -> bool {
    matches!(code.get(..offset as usize), Some([.., 0xe8, _, _, _, _] | [.., 0xff, 0xd0..=0xd7]))
}

/// Where the loop begins whose safepoint is at `offset`.
pub fn start_of_loop(code: &[u8], offset: u64) -> Option<u64> {
    let is_jump = |it: &Instruction| {
        matches!(
            it.flow_control(),
            FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch
        )
    };
    let targets =
        from(code, offset).take(MAX_LOOP_END).filter(is_jump).map(|jump| jump.near_branch_target());
    targets.filter(|&target| target < offset).min()
}

/// Whether the interpreter may be between the `leave; pop %r13` that ends a method and its jump back.
pub fn has_left_frame(code: &[u8], offset: u64) -> bool {
    const EXIT_BYTES: usize = 40;
    let near = code.get((offset as usize).saturating_sub(EXIT_BYTES)..offset as usize + 2);
    near.is_none_or(|near| near.windows(3).any(|bytes| bytes == [0xc9, 0x41, 0x5d]))
}
