//! Lays out a control-flow graph as a column of blocks, with branches as arcs beside it.
//!
//! One column keeps every edge clear of every block, even in an irreducible graph, and minimized graphs are short.

use crate::finding::Graph;
use crate::text::{printable, shorten};
use serde::Serialize;

const MAX_BLOCKS: usize = 100;
const MAX_EDGES: usize = 300;
const MAX_LABEL_CHARACTERS: usize = 28;
const MAX_EDGE_LABEL_CHARACTERS: usize = 10;

// In pixels.
const CHARACTER_WIDTH: usize = 8;
const BLOCK_HEIGHT: usize = 28;
const ROW_HEIGHT: usize = 56;
const TRACK_WIDTH: usize = 14;
const MARGIN: usize = 4;

#[derive(Serialize)]
pub(super) struct Drawing {
    width: usize,
    height: usize,
    block_left: usize,
    block_width: usize,
    block_height: usize,
    blocks: Vec<Block>,
    arrows: Vec<Arrow>,
}

#[derive(Serialize)]
struct Block {
    top: usize,
    label: String,
}

#[derive(Serialize)]
struct Arrow {
    class: &'static str,
    path: String,
    label: String,
    label_x: usize,
    label_y: usize,
}

/// `None` if the graph is empty or too large to be of use as a picture.
pub(super) fn draw(graph: &Graph) -> Option<Drawing> {
    if graph.nodes.is_empty() || graph.nodes.len() > MAX_BLOCKS || graph.edges.len() > MAX_EDGES {
        return None;
    }
    let rows = rows(graph);
    let edges = graph.edges.iter().map(|edge| Some((*rows.get(edge.from)?, *rows.get(edge.to)?)));
    let edges: Vec<_> = edges.collect::<Option<_>>()?;
    let tracks = tracks(&edges);

    let labels: Vec<_> = graph.nodes.iter().map(|label| shorten(&printable(label), MAX_LABEL_CHARACTERS)).collect();
    let edge_labels: Vec<_> =
        graph.edges.iter().map(|edge| shorten(&printable(&edge.label), MAX_EDGE_LABEL_CHARACTERS)).collect();
    let width_of =
        |labels: &[String]| labels.iter().map(|label| label.chars().count()).max().unwrap_or(0) * CHARACTER_WIDTH;
    let block_width = width_of(&labels) + 4 * CHARACTER_WIDTH;
    let reach = |track: usize| TRACK_WIDTH + track * TRACK_WIDTH.max(width_of(&edge_labels) + MARGIN);
    let side = reach(tracks.iter().copied().max().unwrap_or(0)) + MARGIN;
    let (left, middle, right) = (side, side + block_width / 2, side + block_width);
    let top = |row: usize| MARGIN + row * ROW_HEIGHT;

    let arrows = edges.iter().zip(tracks).zip(edge_labels.iter().cloned()).map(|((&(from, to), track), label)| {
        let (leave, enter) = (top(from) + BLOCK_HEIGHT * 3 / 4, top(to) + BLOCK_HEIGHT / 4);
        // An arc's label is inside its own track, where no other label is.
        let (class, path, label_x, label_y) = if track == 0 {
            let bottom = top(from) + BLOCK_HEIGHT;
            ("next", format!("M{middle} {bottom}V{}", top(to)), middle + 2 * MARGIN, bottom + 4 * MARGIN)
        } else if to > from {
            let turn = right + reach(track);
            ("forward", format!("M{right} {leave}H{turn}V{enter}H{right}"), turn - MARGIN, leave + 3 * MARGIN)
        } else {
            let turn = left - reach(track);
            ("backward", format!("M{left} {leave}H{turn}V{enter}H{left}"), turn + MARGIN, leave - MARGIN)
        };
        Arrow { class, path, label, label_x, label_y }
    });
    Some(Drawing {
        width: right + side,
        height: top(rows.len() - 1) + BLOCK_HEIGHT + 3 * MARGIN,
        block_left: left,
        block_width,
        block_height: BLOCK_HEIGHT,
        blocks: rows.iter().zip(labels).map(|(&row, label)| Block { top: top(row), label }).collect(),
        arrows: arrows.collect(),
    })
}

/// The row of each block: reverse post-order, so that only loops point upwards, then the unreachable blocks.
fn rows(graph: &Graph) -> Vec<usize> {
    fn visit(graph: &Graph, block: usize, seen: &mut [bool], order: &mut Vec<usize>) {
        if seen.get(block) == Some(&false) {
            seen[block] = true;
            for edge in graph.edges.iter().rev().filter(|edge| edge.from == block) {
                visit(graph, edge.to, seen, order);
            }
            order.push(block);
        }
    }
    let mut seen = vec![false; graph.nodes.len()];
    let mut order = Vec::new();
    for root in 0..graph.nodes.len() {
        let start = order.len();
        visit(graph, root, &mut seen, &mut order);
        order[start..].reverse();
    }
    let mut rows = vec![0; order.len()];
    for (row, block) in order.into_iter().enumerate() {
        rows[block] = row;
    }
    rows
}

/// How far from the column each edge runs: 0 for one to the next row, and short arcs inside long ones.
fn tracks(edges: &[(usize, usize)]) -> Vec<usize> {
    let mut tracks = vec![0; edges.len()];
    let is_straight = |edge: usize| edges[edge].1 == edges[edge].0 + 1 && !edges[..edge].contains(&edges[edge]);
    let mut arcs: Vec<_> = (0..edges.len()).filter(|&edge| !is_straight(edge)).collect();
    arcs.sort_by_key(|&edge| edges[edge].0.abs_diff(edges[edge].1));
    for (placed, &edge) in arcs.iter().enumerate() {
        let (from, to) = edges[edge];
        let overlaps = |&&other: &&usize| {
            let (start, end) = edges[other];
            (end > start) == (to > from) && start.min(end) <= from.max(to) && from.min(to) <= start.max(end)
        };
        tracks[edge] = 1 + arcs[..placed].iter().filter(overlaps).map(|&other| tracks[other]).max().unwrap_or(0);
    }
    tracks
}
