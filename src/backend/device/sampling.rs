//! Samples a device by stopping the command at each overflow.
