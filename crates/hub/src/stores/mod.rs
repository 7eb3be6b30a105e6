//! Where events end up.

mod console;
mod opensearch;

pub use self::console::Console;
pub use self::opensearch::OpenSearch;
