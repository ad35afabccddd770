//! The `corescan` command.

fn main() {}
