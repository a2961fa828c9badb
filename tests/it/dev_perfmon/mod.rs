//! The dev-perfmon backend, against a model of the driver.
