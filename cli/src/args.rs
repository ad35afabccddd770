//! The command line. Input, output and run options are apart so that subcommands can share them.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Parser, Subcommand};
use corescan::{Backend, Engine, EpsFinder, EpsRule, Metric, Selection};

use crate::format::Format;
use crate::input::text::TextArgs;
use crate::scale::Scale;
use crate::values::{self, Eps, EpsList, Length, MinSamples, one_of};

const CLUSTER_EXAMPLES: &str = "\
Examples:
  corescan cluster points.csv --eps 0.5 -o labelled.csv
  corescan cluster pings.parquet --lat lat --lon lon --eps 50m --group-by user -o out.parquet --summary places.geojson
  corescan cluster scan.laz --eps 0.3 --min-samples 10 --min-cluster-size 50 -o out.laz --summary boxes.csv
  corescan cluster vectors.npy --metric cosine --eps 0.2 -o labels.npy --summary groups.json
  corescan cluster table.csv --columns a,b,c --scale standard --plot clusters.png";

const EPS_EXAMPLES: &str = "\
Examples:
  corescan eps points.csv --plot k-dist.png
  corescan eps vectors.npy --metric cosine --min-samples 10 --json";

const HDBSCAN_EXAMPLES: &str = "\
Examples:
  corescan hdbscan points.csv --min-cluster-size 25 -o labelled.csv --plot clusters.png
  corescan hdbscan vectors.npy --metric cosine -o labels.npy --probabilities probabilities.npy";

const SWEEP_EXAMPLES: &str = "\
Examples:
  corescan sweep points.csv --plot sweep.png
  corescan sweep points.csv --eps 0.1:1:10 --min-samples 10 --json
  corescan sweep pings.parquet --lat lat --lon lon --eps 25m,50m,100m";

const TUNE_EXAMPLES: &str = "\
Examples:
  corescan tune flowers.csv --labels species --scale standard
  corescan tune pings.parquet --lat lat --lon lon --labels place --min-samples 5,10,20 --json";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  corescan completions bash > ~/.local/share/bash-completion/completions/corescan
  corescan completions fish > ~/.config/fish/completions/corescan.fish";

/// Exact DBSCAN for large point sets, on any GPU or CPU
#[derive(Parser)]
#[command(name = "corescan", version, after_help = CLUSTER_EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Cluster a table, an array or a point cloud
    #[command(after_help = CLUSTER_EXAMPLES)]
    Cluster(ClusterArgs),
    /// Find clusters of different densities, with no eps
    #[command(after_help = HDBSCAN_EXAMPLES)]
    Hdbscan(HdbscanArgs),
    /// Choose an eps for the input
    #[command(after_help = EPS_EXAMPLES)]
    Eps(EpsArgs),
    /// Show the clusters, the noise and the largest cluster at many values of eps
    #[command(after_help = SWEEP_EXAMPLES)]
    Sweep(SweepArgs),
    /// Find the eps and min-samples that best fit the rows whose clusters are known
    #[command(after_help = TUNE_EXAMPLES)]
    Tune(TuneArgs),
    /// List the GPU adapters
    Devices(crate::gpu::devices::DevicesArgs),
    /// Time the GPU against the CPU, and check that their labels agree
    Bench(crate::gpu::bench::BenchArgs),
    /// Print a completion script for a shell
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct ClusterArgs {
    /// The neighbourhood's radius: a number, a length such as 50m or 10km for latitude and longitude or a
    /// file that states its unit, or a rule (auto, empirical, chebyshev)
    #[arg(long, default_value = "auto", allow_hyphen_values = true)]
    pub eps: Eps,
    #[command(flatten)]
    pub density: DensityArgs,
    /// Count each row by its value in this column
    #[arg(long, value_name = "COLUMN")]
    pub weights: Option<String>,
    /// Turn clusters of fewer rows into noise
    #[arg(long, value_name = "N", value_parser = values::count, allow_negative_numbers = true)]
    pub min_cluster_size: Option<usize>,
    /// Check the result against the quadratic reference, or a sample of it if the input is large
    #[arg(long)]
    pub verify: bool,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Args)]
pub struct EpsArgs {
    /// How eps is chosen
    #[arg(long, default_value = "auto", value_parser = one_of(EpsRule::ALL, EpsRule::name))]
    pub rule: EpsRule,
    #[command(flatten)]
    pub density: DensityArgs,
    /// Draw the sorted k-dist curves to a .png or .svg file
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    #[command(flatten)]
    no_weights: NoWeights,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Args)]
pub struct HdbscanArgs {
    /// The fewest rows that make a cluster
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = values::count, allow_negative_numbers = true)]
    pub min_cluster_size: usize,
    /// The neighbours, itself included, that a point's density is measured by [default: min-cluster-size]
    #[arg(long, value_name = "N", value_parser = values::count, allow_negative_numbers = true)]
    pub min_samples: Option<usize>,
    /// Pick the most stable clusters (eom), or the finest (leaf)
    #[arg(long, alias = "cluster-selection-method", default_value = "eom", value_parser = one_of(Selection::ALL, Selection::name))]
    pub selection: Selection,
    /// Join clusters that are less than this far apart
    #[arg(long, alias = "cluster-selection-epsilon", value_name = "EPS", allow_hyphen_values = true)]
    pub selection_eps: Option<Length>,
    /// Split clusters of more rows than this
    #[arg(long, value_name = "N", value_parser = values::count, allow_negative_numbers = true)]
    pub max_cluster_size: Option<usize>,
    /// Let all the points be one cluster
    #[arg(long)]
    pub allow_single_cluster: bool,
    /// Divide the distances between points, but not their core distances, by this
    #[arg(long, default_value_t = 1.0, allow_negative_numbers = true)]
    pub alpha: f64,
    /// Check the result against the quadratic reference
    #[arg(long)]
    pub verify: bool,
    #[command(flatten)]
    no_weights: NoWeights,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub output: OutputArgs,
    /// Write the probabilities alone to a .npy file
    #[arg(long, value_name = "FILE")]
    pub probabilities: Option<PathBuf>,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Args)]
pub struct SweepArgs {
    /// FROM:TO:COUNT in equal steps, or a list such as 50m,100m [default: 20 values in equal ratios, from
    /// nearly all noise to one cluster]
    #[arg(long, value_name = "VALUES", allow_hyphen_values = true)]
    pub eps: Option<EpsList>,
    /// The neighbours, itself included, that make a point core
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = values::count, allow_negative_numbers = true)]
    pub min_samples: usize,
    /// Draw the sweep to a .png or .svg file
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    #[command(flatten)]
    no_weights: NoWeights,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Args)]
pub struct TuneArgs {
    /// The column of known clusters, which is empty where they are not known; noise has a label of its own
    #[arg(long, value_name = "COLUMN")]
    pub labels: String,
    /// The values to try [default: 14 values from 2 to 50]
    #[arg(long, value_name = "N,N", value_delimiter = ',', value_parser = values::count, allow_negative_numbers = true)]
    pub min_samples: Vec<usize>,
    #[command(flatten)]
    no_weights: NoWeights,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub run: RunArgs,
}

// Refuses the option with its reason, where "unexpected argument" would give none.
#[derive(Args)]
struct NoWeights {
    #[arg(long, hide = true, value_name = "COLUMN", value_parser = |_: &str| Err::<String, _>(corescan::Error::WeightsUnsupported))]
    weights: Option<String>,
}

#[derive(Args)]
pub struct DensityArgs {
    /// The neighbours, itself included, that make a point core, or auto to choose it along with eps
    /// [default: auto when clustering with an eps of auto, else 5]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub min_samples: Option<MinSamples>,
    /// Find eps from the distance to the k-th nearest other row [default: min-samples - 1]
    #[arg(long, value_parser = values::count, allow_negative_numbers = true)]
    pub k: Option<usize>,
    /// The share of rows that the chebyshev rule covers [default: 0.99]
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
    pub coverage: Option<f64>,
}

impl DensityArgs {
    /// The number of neighbours, unless it is to be chosen. `default` is for when no option implies one.
    pub fn count(&self, default: MinSamples) -> Option<usize> {
        match self.min_samples.unwrap_or(if self.k.is_some() { MinSamples::USUAL } else { default }) {
            MinSamples::Auto => None,
            MinSamples::Given(count) => Some(count),
        }
    }

    /// `min_samples` is from [`Self::count`].
    pub fn finder(&self, rule: EpsRule, min_samples: Option<usize>) -> Result<EpsFinder> {
        let finder = match min_samples {
            Some(count) => EpsFinder::new(rule, self.k.unwrap_or(EpsFinder::default_k(count)))?,
            None if rule != EpsRule::Auto => {
                bail!("--min-samples auto needs the auto rule for eps, not {rule}")
            }
            None if self.k.is_some() => bail!("--k cannot be used with --min-samples auto, which chooses it"),
            None => EpsFinder::auto_min_samples(),
        };
        let Some(coverage) = self.coverage else { return Ok(finder) };
        ensure!(rule == EpsRule::Chebyshev, "--coverage applies only to the chebyshev rule");
        Ok(finder.with_coverage(coverage)?)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct InputArgs {
    /// CSV, TSV, Parquet, .npy, LAS, LAZ, PLY, PCD or a .bin scan, gzipped or not; - is standard input
    #[arg(help_heading = None::<&str>)]
    pub input: PathBuf,
    /// The coordinates: names, numbers from 0, or ranges such as a:z [default: x,y,z for a point cloud, else
    /// the numeric columns]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Vec<String>,
    /// The column of latitudes in degrees; implies haversine
    #[arg(long, value_name = "COLUMN", requires = "lon", conflicts_with = "columns")]
    pub lat: Option<String>,
    /// The column of longitudes in degrees
    #[arg(long, value_name = "COLUMN", requires = "lat")]
    pub lon: Option<String>,
    /// How distance is measured [default: euclidean]
    #[arg(long, value_parser = one_of(Metric::ALL, Metric::name))]
    pub metric: Option<Metric>,
    /// Rescale the columns first: standard, robust, minmax, or one factor a column such as 1,1,0.4; none
    /// says that the raw units are meant
    #[arg(long, value_name = "HOW")]
    scale: Option<Scale>,
    /// Treat each group of rows with equal values in these columns alone
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub group_by: Vec<String>,
    /// Leave rows with a missing or infinite value unclustered, rather than stop
    #[arg(long)]
    pub skip_invalid: bool,
    /// Cluster the points that a LAS or LAZ file flags as withheld too
    #[arg(long)]
    pub include_withheld: bool,
    /// The 32-bit floats in each row of a .bin scan [default: 4 as in KITTI, or 5 for nuScenes' .pcd.bin]
    #[arg(long, value_name = "N", value_parser = values::width)]
    pub width: Option<usize>,
    /// The input's format, if neither its contents nor its name show it
    #[arg(long, hide_possible_values = true)]
    pub format: Option<Format>,
    #[command(flatten)]
    pub text: TextArgs,
}

impl InputArgs {
    /// The input, as messages name it.
    pub fn name(&self) -> String {
        if self.input.as_os_str() == "-" { "standard input".into() } else { self.input.display().to_string() }
    }

    /// How the columns are rescaled, if they are.
    pub fn scale(&self) -> Option<&Scale> {
        self.scale.as_ref().filter(|scale| !matches!(scale, Scale::Raw))
    }

    /// Whether the user has said how to scale the columns, or not to.
    pub fn is_scale_settled(&self) -> bool {
        self.scale.is_some()
    }

    /// The metric that the options ask for, if they agree. Points that a file states to be in degrees
    /// make the default haversine, so `Selection::metric` has the last word.
    pub fn metric(&self) -> Result<Metric> {
        let metric =
            self.metric.unwrap_or(if self.lat.is_some() { Metric::Haversine } else { Metric::Euclidean });
        let is_spherical = values::is_spherical(metric);
        ensure!(
            is_spherical || self.lat.is_none(),
            "--lat and --lon imply haversine, not {metric}; use --columns"
        );
        ensure!(
            !is_spherical || self.scale().is_none(),
            "--scale cannot be used with haversine, which needs true angles"
        );
        Ok(metric)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Write the rows and their clusters to .csv, .tsv (or either with .gz), .parquet, .las, .laz or .ply, or
    /// the labels alone to .npy [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write each cluster's size, centre and box to .csv, .json or .geojson
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    /// Draw the clusters to a .png or .svg file
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    /// Score the clustering from -1 to 1 by density-based validity, which takes quadratic time
    #[arg(long, conflicts_with = "group_by")]
    pub dbcv: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct RunArgs {
    /// Where to compute; every back end gives the same result
    #[arg(long, default_value = "auto", value_parser = one_of(Backend::ALL, Backend::name))]
    pub backend: Backend,
    #[command(flatten)]
    device: crate::gpu::DeviceArgs,
    /// The number of threads [default: one a core]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// Print no progress and no summary of the run
    #[arg(short, long)]
    pub quiet: bool,
    /// Print the run's summary as JSON: on standard output, or on standard error if the rows go there
    #[arg(long)]
    pub json: bool,
}

impl RunArgs {
    /// Starts the threads that read and write, and returns the engine.
    pub fn start(&self) -> Result<Engine> {
        let threads = self.threads.unwrap_or(0);
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build_global()
            .context("could not start threads")?;
        self.device.check(self.backend)?;
        Ok(self.device.engine(self.backend).with_threads(threads))
    }
}
