//! Turns a halted thread into a sample, and into the names and mappings that make sense of it.

use foldhash::{HashMap, HashSet};

use super::DEFAULT_STACK_BYTES;
use crate::arch::Arch;
use crate::backend::CallGraph;
use crate::bytes::ByteOrder;
use crate::child::trace::{Inspector, Registers, Thread};
use crate::sample::{CallChain, Frame, MAX_FRAMES, Mapping, Pid, RegisterAbi, Sample, Sideband};

#[derive(Default)]
struct Process {
    threads: HashSet<Pid>,
    /// The executable mappings that the recording has been told of, in address order.
    mappings: Vec<Mapping>,
    version: Option<u64>,
}

pub struct Observer {
    host: Arch,
    call_graph: CallGraph,
    names: HashMap<Pid, Vec<u8>>,
    processes: HashMap<Pid, Process>,
    stack: Vec<u8>,
}

impl Observer {
    pub fn new(host: Arch, call_graph: CallGraph) -> Self {
        let stack_bytes = match call_graph {
            CallGraph::Dwarf { stack_bytes } => stack_bytes.unwrap_or(DEFAULT_STACK_BYTES),
            CallGraph::FramePointers | CallGraph::None => 0,
        };
        let stack = vec![0; stack_bytes as usize];
        Self { host, call_graph, names: HashMap::default(), processes: HashMap::default(), stack }
    }

    /// Keeps up with a fork, an exec or an exit.
    pub fn note(&mut self, thread: Thread, change: &Sideband) {
        let Thread { pid, tid } = thread;
        self.names.remove(&tid);
        match change {
            Sideband::Comm { name, .. } => {
                self.names.insert(tid, name.clone());
                self.processes.insert(pid, Process::default());
            }
            Sideband::Exit => {
                let threads = &mut self.processes.entry(pid).or_default().threads;
                threads.remove(&tid);
                if threads.is_empty() {
                    self.processes.remove(&pid);
                }
                return;
            }
            _ => {}
        }
        self.processes.entry(pid).or_default().threads.insert(tid);
    }

    /// Fills in where the thread is, and returns what the recording must be told first. `None` if
    /// the thread has been killed since it halted.
    pub fn observe(&mut self, thread: Thread, sample: &mut Sample) -> Option<Vec<Sideband>> {
        let inspector = Inspector::new(thread);
        let registers = inspector.registers()?;
        let arch = registers.arch;
        let ip = registers.values[arch.perf_program_counter() as usize];
        sample.abi = if arch.word_bytes() == 4 { RegisterAbi::Bits32 } else { RegisterAbi::Bits64 };
        sample.chain = CallChain::of_leaf(Frame::User(ip));
        sample.registers.clear();
        sample.stack.clear();
        match self.call_graph {
            CallGraph::Dwarf { .. } => self.copy_stack(&inspector, &registers, sample),
            CallGraph::FramePointers => {
                sample.chain.has_callers = true;
                follow_frame_pointers(&inspector, &registers, &mut sample.chain.frames);
            }
            CallGraph::None => {}
        }
        let mut news = self.new_mappings(thread.pid, &inspector, ip);
        news.extend(self.new_name(thread.tid, &inspector));
        Some(news)
    }

    fn copy_stack(&mut self, inspector: &Inspector, registers: &Registers, sample: &mut Sample) {
        // A 32-bit thread's registers go by the host's mask too, as they do in the kernel's samples.
        let mask = *sample.register_mask.insert(self.host.sampled_registers());
        let numbers = (0..64).filter(|number| mask >> number & 1 != 0);
        sample.registers.extend(numbers.map(|number| registers.values.get(number).unwrap_or(&0)));
        let stack_pointer = in_slot(registers, registers.arch.stack_pointer_slot());
        let length = inspector.read_memory(stack_pointer, &mut self.stack);
        sample.stack.extend_from_slice(&self.stack[..length]);
    }

    fn new_name(&mut self, tid: Pid, inspector: &Inspector) -> Option<Sideband> {
        let name = inspector.name().filter(|name| self.names.get(&tid) != Some(name))?;
        self.names.insert(tid, name.clone());
        Some(Sideband::Comm { name, exec: false })
    }

    fn new_mappings(&mut self, pid: Pid, inspector: &Inspector, ip: u64) -> Vec<Sideband> {
        let known = self.processes.entry(pid).or_default();
        let version = inspector.mappings_version();
        let holds_ip = |mapping: &Mapping| ip.wrapping_sub(mapping.start) < mapping.length;
        if version.is_some() && version == known.version && known.mappings.iter().any(holds_ip) {
            return Vec::new();
        }
        let mappings = inspector.executable_mappings();
        let is_known = |mapping: &Mapping| {
            let found = known.mappings.binary_search_by_key(&mapping.start, |known| known.start);
            found.is_ok_and(|index| known.mappings[index] == *mapping)
        };
        let new = mappings.iter().filter(|mapping| !is_known(mapping)).cloned();
        let news = new.map(Sideband::Mapping).collect();
        (known.version, known.mappings) = (version, mappings);
        news
    }
}

fn in_slot(registers: &Registers, slot: usize) -> u64 {
    let holds_slot = |number| registers.arch.slot_of_perf_register(number) == Some(slot);
    (0..).zip(&registers.values).find(|&(number, _)| holds_slot(number)).map_or(0, |found| *found.1)
}

/// Appends callers for as long as the frames lead up the stack.
fn follow_frame_pointers(inspector: &Inspector, registers: &Registers, chain: &mut Vec<Frame>) {
    let (arch, word_bytes) = (registers.arch, registers.arch.word_bytes());
    let word = |address: u64| {
        let mut bytes = [0; 8];
        let length = inspector.read_memory(address, &mut bytes[..word_bytes as usize]);
        (length == word_bytes as usize).then_some(match word_bytes {
            4 => ByteOrder::NATIVE.u32(bytes.as_chunks().0[0]).into(),
            _ => ByteOrder::NATIVE.u64(bytes),
        })
    };
    let mut frame = in_slot(registers, arch.frame_pointer_slot());
    if frame < in_slot(registers, arch.stack_pointer_slot()) {
        return;
    }
    while chain.len() < MAX_FRAMES
        && let Some(callers_frame) = word(frame)
    {
        // On PowerPC a function saves its return address in its caller's frame.
        let record = if arch == Arch::PowerPc { callers_frame } else { frame };
        let return_address = word(record.wrapping_add(word_bytes));
        chain.extend(return_address.and_then(|address| address.checked_sub(1)).map(Frame::User));
        if callers_frame <= frame {
            return;
        }
        frame = callers_frame;
    }
}
