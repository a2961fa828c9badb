//! The tables of tab-separated values that are compiled in.

/// Without the first line, which names the columns. Columns that a line lacks are empty.
pub fn rows<const N: usize>(table: &'static str) -> impl Iterator<Item = [&'static str; N]> {
    table.lines().skip(1).map(|line| {
        let mut cells = line.split('\t');
        std::array::from_fn(|_| cells.next().unwrap_or_default())
    })
}

/// Whether a cell that is a list, separated by commas, has `item`.
pub fn lists(cell: &str, item: &str) -> bool {
    cell.split(',').any(|listed| listed == item)
}
