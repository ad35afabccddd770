//! `linfa-dbscan POINTS.npy EPS MIN_SAMPLES LABELS.npy`: runs linfa's DBSCAN, and prints the seconds
//! and the extra kilobytes that it took.

use std::error::Error;
use std::time::Instant;

use linfa::traits::Transformer;
use linfa_clustering::Dbscan;
use ndarray::Array2;

fn kilobytes(field: &str) -> Result<u64, Box<dyn Error>> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let value = status.split_whitespace().skip_while(|&word| word != field).nth(1);
    Ok(value.ok_or("no memory figure")?.parse()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, points, eps, min_samples, labels] = arguments.as_slice() else {
        return Err("usage: linfa-dbscan POINTS.npy EPS MIN_SAMPLES LABELS.npy".into());
    };
    let points: Array2<f64> = ndarray_npy::read_npy(points)?;
    let (before, started) = (kilobytes("VmRSS:")?, Instant::now());
    let clusters = Dbscan::params(min_samples.parse()?).tolerance(eps.parse()?).transform(&points)?;
    println!("{} {}", started.elapsed().as_secs_f64(), kilobytes("VmHWM:")? - before);
    let numbers = clusters.mapv(|cluster| cluster.map_or(-1, |cluster| cluster as i64));
    Ok(ndarray_npy::write_npy(labels, &numbers)?)
}
