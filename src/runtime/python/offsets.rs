//! Written by tests/runtimes/python-offsets, from the headers of each version of CPython.

pub const MINORS: [u8; 7] = [9, 10, 11, 12, 13, 14, 15];

#[derive(Clone, Copy)]
pub struct Offsets {
    pub interpreters: u64,
    pub interpreter_next: u64,
    pub interpreter_threads: u64,
    pub thread_next: u64,
    pub thread_id: u64,
    pub thread_frame: u64,
    pub frame_previous: u64,
    pub frame_code: u64,
    pub frame_instruction: u64,
    pub code_name: u64,
    pub code_file: u64,
    pub code_first_line: u64,
    pub code_line_table: u64,
    pub object_type: u64,
    pub bytes_length: u64,
    pub bytes_start: u64,
    pub text_state: u64,
    pub text_length: u64,
    pub text_start: u64,
    pub c_frame_frame: u64,
    pub c_frame_previous: u64,
    pub frame_entry: u64,
    pub code_instructions: u64,
    pub frame_copy: u64,
    pub code_copies: u64,
}

impl Offsets {
    /// A row has the offset in each version, or from 3.13 on its place in the table of offsets.
    pub fn new(pick: impl Fn([u16; 7]) -> Option<u64>) -> Option<Self> {
        Some(Self {
            interpreters: pick([32, 32, 40, 40, 40, 40, 40])?,
            interpreter_next: pick([0, 0, 0, 0, 64, 64, 64])?,
            interpreter_threads: pick([8, 8, 16, 72, 72, 72, 72])?,
            thread_next: pick([8, 8, 8, 8, 168, 192, 192])?,
            thread_id: pick([176, 176, 152, 136, 192, 216, 240])?,
            thread_frame: pick([24, 24, 56, 56, 184, 208, 208])?,
            frame_previous: pick([24, 24, 48, 8, 232, 256, 320])?,
            frame_code: pick([32, 32, 32, 0, 240, 264, 328])?,
            frame_instruction: pick([104, 96, 56, 56, 248, 272, 336])?,
            code_name: pick([112, 112, 128, 128, 296, 336, 400])?,
            code_file: pick([104, 104, 112, 112, 280, 320, 384])?,
            code_first_line: pick([40, 40, 72, 68, 312, 352, 416])?,
            code_line_table: pick([120, 120, 136, 136, 304, 344, 408])?,
            object_type: pick([8, 8, 8, 8, 360, 408, 472])?,
            bytes_length: pick([16, 16, 16, 16, 520, 600, 696])?,
            bytes_start: pick([32, 32, 32, 32, 528, 608, 704])?,
            text_state: pick([32, 32, 32, 32, 544, 624, 720])?,
            text_length: pick([16, 16, 16, 16, 552, 632, 728])?,
            text_start: pick([48, 48, 48, 40, 560, 640, 736])?,
            c_frame_frame: pick([0, 0, 8, 0, 0, 0, 0])?,
            c_frame_previous: pick([0, 0, 16, 8, 0, 0, 0])?,
            frame_entry: pick([0, 0, 68, 70, 264, 288, 352])?,
            code_instructions: pick([0, 0, 184, 192, 344, 384, 448])?,
            frame_copy: pick([0, 0, 0, 0, 0, 304, 368])?,
            code_copies: pick([0, 0, 0, 0, 0, 392, 456])?,
        })
    }
}
