//! Works out a frame pointer that no register holds, as none does for a thread that `/proc` shows.

use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Mnemonic, OpKind, Register};

/// How far above the stack pointer an x86-64 function's frame pointer is at its calls. `None` unless it
/// sets one up, and its frame has one size.
pub fn frame_pointer_offset(function: &[u8]) -> Option<u64> {
    let (mut offset, mut is_in_prologue) = (None, true);
    for it in Decoder::new(64, function, DecoderOptions::NONE) {
        let is_on_stack_pointer = it.op0_register() == Register::RSP;
        let has_constant =
            matches!(it.op1_kind(), OpKind::Immediate8to64 | OpKind::Immediate32to64);
        let growth = match it.mnemonic() {
            Mnemonic::Mov
                if (it.op0_register(), it.op1_register()) == (Register::RBP, Register::RSP) =>
            {
                (offset, is_in_prologue) = (Some(0i64), true);
                0
            }
            Mnemonic::Sub if is_on_stack_pointer && has_constant => it.immediate(1).cast_signed(),
            Mnemonic::Add if is_on_stack_pointer && has_constant => {
                it.immediate(1).cast_signed().wrapping_neg()
            }
            // `alloca`, or an alignment.
            Mnemonic::Sub | Mnemonic::And if is_on_stack_pointer => return None,
            _ if it.code() == Code::Push_r64 => 8,
            _ => 0,
        };
        offset =
            offset.map(|offset| offset.saturating_add(if is_in_prologue { growth } else { 0 }));
        // The frame is whole after the first adjustment. What is pushed later is arguments.
        is_in_prologue &=
            it.flow_control() == FlowControl::Next && !(is_on_stack_pointer && growth != 0);
    }
    offset?.try_into().ok()
}
