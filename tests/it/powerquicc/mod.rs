//! The powerquicc backend, against a model of the register block.
