//! Every way a call can fail.

/// The result of a corescan call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Rows and columns count from 0.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant and fields")]
pub enum Error {
    #[error("eps must be finite and positive, not {0}")]
    InvalidEps(f64),
    #[error("min_samples must be at least 1")]
    ZeroMinSamples,
    #[error("min_samples is {min_samples}, but there are only {rows} rows")]
    MinSamplesAboveRows { min_samples: usize, rows: usize },
    #[error("min_samples is {0}, and can be at most {max} here; in HDBSCAN it is min_cluster_size unless you set it", max = crate::runtime::MAX_K + 1)]
    MinSamplesTooLarge(usize),
    #[error("min_cluster_size must be at least 2, not {0}")]
    InvalidMinClusterSize(usize),
    #[error("alpha must be finite and positive, not {0}")]
    InvalidAlpha(f64),
    #[error("a radius must be finite and not negative, not {0}")]
    InvalidRadius(f64),
    #[error("coverage must be above 0 and below 1, not {0}")]
    InvalidCoverage(f64),
    #[error("k must be from 1 to {max}, not {0}", max = crate::runtime::MAX_K)]
    InvalidK(usize),
    #[error("k is {k}, but with {rows} rows no row has that many others; k must be below {rows}")]
    TooFewRows { k: usize, rows: usize },
    #[error("k is {k}, but only {rows} rows are indexed")]
    TooFewIndexed { k: usize, rows: usize },
    #[error("{0} rows is more than the limit of {max}", max = crate::runtime::MAX_ROWS)]
    TooManyRows(usize),
    #[error("the points must have from 1 to {max} columns, not {0}", max = crate::runtime::MAX_COLUMNS)]
    ColumnCount(usize),
    #[error("the new points have {found} columns, but the fitted points have {expected}")]
    ColumnMismatch { expected: usize, found: usize },
    #[error("row {row}, column {column} is {value}; every value must be finite")]
    NotFinite { row: usize, column: usize, value: f64 },
    #[error("row {row}, column {column} is {value}, which f64 cannot hold exactly")]
    InexactInteger { row: usize, column: usize, value: i128 },
    #[error("haversine needs 2 columns, latitude then longitude, not {0}")]
    NotLatitudeLongitude(usize),
    #[error("row {row} has latitude {value}, beyond ±{limit}; latitude comes first")]
    LatitudeOutOfRange { row: usize, value: f64, limit: f64 },
    #[error("row {row} has longitude {value}, beyond ±{limit}")]
    LongitudeOutOfRange { row: usize, value: f64, limit: f64 },
    #[error("the values and distances span more orders of magnitude than f64 can compare")]
    RangeTooWide,
    #[error("there are {found} weights for {rows} rows")]
    WeightCount { rows: usize, found: usize },
    #[error("the weight of row {row} is {value}; every weight must be finite")]
    WeightNotFinite { row: usize, value: f64 },
    #[error("there are {found} labels for {rows} rows")]
    LabelCount { rows: usize, found: usize },
    #[error(
        "tuning needs two rows with the same label and two with different ones, but there are {labelled} \
         labelled rows and {distinct} distinct labels"
    )]
    TooFewLabels { labelled: usize, distinct: usize },
    #[error("core point {row} has label {label}, which is not a cluster number")]
    InvalidLabel { row: usize, label: i64 },
    #[error("there are {found} group keys for {rows} rows")]
    GroupCount { rows: usize, found: usize },
    #[error("the labels do not belong to these points: their length or cluster count differs")]
    ForeignClustering,
    #[error("the stored tree cannot be read: {0}")]
    UnreadableTree(&'static str),
    #[error("row {row} lists neighbour {neighbour}, but there are only {rows} rows to list")]
    UnknownNeighbor { row: u32, neighbour: u32, rows: usize },
    #[error("the neighbour source did not give one list for each of the {0} rows asked for")]
    ListCount(usize),
    #[error(
        "the distance from row {row} to row {neighbour} is {distance}; it must be finite and not negative"
    )]
    InvalidDistance { row: u32, neighbour: u32, distance: f64 },
    #[error("k is {k}, but row {row} has distances to only {found} other rows")]
    ShortList { row: u32, k: usize, found: usize },
    #[error("the neighbour source failed: {0}")]
    Source(String),
    #[error(
        "weights work only in DBSCAN with eps given as a number, not with automatic eps, tuning, the sweep or HDBSCAN"
    )]
    WeightsUnsupported,
    #[error("unknown {what} '{name}'; choose one of {choices}")]
    UnknownName { what: &'static str, name: String, choices: String },
    #[error(
        "no GPU adapter was found that can be used; install your card's Vulkan, Metal or DirectX 12 driver \
         (on Debian and Ubuntu: apt install mesa-vulkan-drivers libvulkan1), or use the cpu back end"
    )]
    NoAdapter,
    #[error(
        "the GPU cannot be used in a process forked from one that has loaded its driver; start processes \
         anew, as Python's 'spawn' method does, or use the auto or cpu back end"
    )]
    GpuAfterFork,
    #[error("no usable adapter matches the device '{choice}'; the usable ones are {usable}")]
    UnknownDevice { choice: String, usable: String },
    #[error("the GPU failed: {0}")]
    Gpu(String),
    #[error("could not start threads: {0}")]
    Threads(String),
    #[error("not enough memory: this needs about {} MB more", .0.div_ceil(1_000_000))]
    OutOfMemory(usize),
    #[error("the points changed during the call")]
    PointsChanged,
    #[error("cancelled")]
    Cancelled,
}
