//! Pictures, as PNG or SVG. The font is built in.

mod curves;
mod lines;
mod projection;
mod scatter;
mod sweep;

use std::io::Write;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use base64::Engine;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::Color;

pub use self::curves::Curves;
pub use self::scatter::Scatter;
pub use self::sweep::Sweep;
use crate::output::OutputFile;
use crate::words::{exact, to_digits};

const SIZE: (u32, u32) = (900, 640);
const FONT: &str = "sans-serif";
const NOISE_COLOUR: [u8; 3] = [185, 185, 185];

type Drawn<T, B> = Result<T, DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;

pub trait Picture {
    /// Draws the picture, except for any part that is too detailed for shapes, which it returns as pixels.
    fn draw<B: DrawingBackend>(&self, canvas: &DrawingArea<B, Shift>) -> Drawn<Option<Pixels>, B>;
}

/// RGB pixels, and their place in the picture.
pub struct Pixels {
    corner: (usize, usize),
    width: usize,
    rgb: Vec<[u8; 3]>,
}

pub struct PlotFile {
    pub file: OutputFile,
    is_svg: bool,
}

impl PlotFile {
    pub fn create(path: &Path, input: &Path) -> Result<Self> {
        let is_svg = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("svg") => true,
            Some("png") => false,
            _ => bail!("cannot write {}: a plot's name must end in .png or .svg", path.display()),
        };
        Ok(Self { file: OutputFile::create(path, input)?, is_svg })
    }

    pub fn draw(&mut self, picture: &impl Picture) -> Result<()> {
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| anyhow!("the built-in font is damaged"))?;
        let bytes = if self.is_svg { svg(picture)? } else { png(picture)? };
        self.file.fill(|out| Ok(out.write_all(&bytes)?))
    }
}

fn paint<B: DrawingBackend>(picture: &impl Picture, backend: B) -> Result<Option<Pixels>> {
    let canvas = backend.into_drawing_area();
    let pixels = canvas.fill(&WHITE).and_then(|()| picture.draw(&canvas));
    canvas.present().and(pixels).map_err(|error| anyhow!("cannot draw the plot: {error}"))
}

fn png(picture: &impl Picture) -> Result<Vec<u8>> {
    let width = SIZE.0 as usize;
    let mut rgb = vec![[0; 3]; width * SIZE.1 as usize];
    if let Some(pixels) = paint(picture, BitMapBackend::with_buffer(rgb.as_flattened_mut(), SIZE))? {
        for (line, row) in rgb.chunks_mut(width).skip(pixels.corner.1).zip(pixels.rgb.chunks(pixels.width)) {
            line[pixels.corner.0..][..row.len()].copy_from_slice(row);
        }
    }
    encode_png(&rgb, width)
}

fn svg(picture: &impl Picture) -> Result<Vec<u8>> {
    let mut text = String::new();
    if let Some(Pixels { corner: (x, y), width, rgb }) =
        paint(picture, SVGBackend::with_string(&mut text, SIZE))?
    {
        let (height, data) =
            (rgb.len() / width, base64::prelude::BASE64_STANDARD.encode(encode_png(&rgb, width)?));
        let image = format!(
            r#"<image x="{x}" y="{y}" width="{width}" height="{height}" href="data:image/png;base64,{data}"/>"#
        );
        text.insert_str(text.rfind("</svg>").unwrap_or(text.len()), &image);
    }
    Ok(text.into_bytes())
}

fn encode_png(rgb: &[[u8; 3]], width: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, (rgb.len() / width) as u32);
    encoder.set_color(png::ColorType::Rgb);
    // Flat colours repeat exactly, which filtering would only hide from the compressor.
    encoder.set_filter(png::Filter::NoFilter);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(rgb.as_flattened())?;
    writer.finish()?;
    Ok(bytes)
}

/// A cluster's colour. Noise is grey, and no cluster is.
pub fn colour(label: i64) -> [u8; 3] {
    const GOLDEN_TURN: f64 = 0.381_966_011_250_105;
    let Ok(cluster) = usize::try_from(label) else { return NOISE_COLOUR };
    // Steps of the golden angle keep hues apart, and those that come close differ in lightness.
    let hue = (0.58 + cluster as f64 * GOLDEN_TURN).fract();
    HSLColor(hue, 0.75, [0.45, 0.58, 0.32][cluster / 3 % 3]).to_rgba().rgb().into()
}

/// A tick's label, without the rounding error of the steps that led to it.
fn tick(value: &f64) -> String {
    exact(to_digits(*value, 12) + 0.0)
}

/// A chart with the margins, title and axis room that all pictures share.
fn frame<'a, 'b, B: DrawingBackend>(
    canvas: &'a DrawingArea<B, Shift>,
    title: &str,
) -> ChartBuilder<'a, 'b, B> {
    let mut builder = ChartBuilder::on(canvas);
    builder
        .caption(title, (FONT, 22))
        .margin(16)
        .margin_right(36)
        .x_label_area_size(48)
        .y_label_area_size(84);
    builder
}
