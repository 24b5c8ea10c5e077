//! One machine's part of a campaign.

use std::fmt;
use std::str::FromStr;

/// Part `number` of `count`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    number: u32,
    count: u32,
}

impl Shard {
    pub const WHOLE: Shard = Shard { number: 1, count: 1 };

    /// The index in the whole campaign of this shard's `nth` program. Each round of `count` programs is dealt out
    /// starting one shard further on, so that no shard keeps getting the same kind.
    pub(super) fn program(self, nth: u64) -> u64 {
        let (slot, count) = (u64::from(self.number - 1), u64::from(self.count));
        nth * count + (slot + nth) % count
    }

    /// How many of a campaign's programs fall to this shard.
    pub fn share_of(self, programs: u64) -> u64 {
        let whole_rounds = programs / u64::from(self.count);
        whole_rounds + u64::from(!programs.is_multiple_of(self.count.into()) && self.program(whole_rounds) < programs)
    }

    /// Whether the other is a different part of the same split.
    pub fn is_sibling_of(self, other: Shard) -> bool {
        self.count == other.count && self.number != other.number
    }
}

impl FromStr for Shard {
    type Err = String;

    /// 0 stands for N, so that an array of tasks may count from either 0 or 1.
    fn from_str(text: &str) -> Result<Shard, String> {
        let numbers = text.split_once('/').and_then(|(i, n)| Some((i.trim().parse().ok()?, n.trim().parse().ok()?)));
        match numbers {
            Some((0, count @ 1..)) => Ok(Shard { number: count, count }),
            Some((number @ 1.., count)) if number <= count => Ok(Shard { number, count }),
            _ => Err("expected I/N with I from 1 to N, such as 2/8".into()),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.number, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::Shard;

    #[test]
    fn shards_take_every_program_once_however_they_are_numbered() {
        for (count, programs, first) in [(1, 5, 1), (2, 7, 0), (3, 100, 1), (8, 5, 0), (7, 49, 1)] {
            let shards = (first..first + count).map(|number| format!("{number}/{count}").parse::<Shard>().unwrap());
            let mut taken: Vec<u64> =
                shards.flat_map(|shard| (0..shard.share_of(programs)).map(move |nth| shard.program(nth))).collect();
            taken.sort();
            assert_eq!(taken, Vec::from_iter(0..programs));
        }
        assert!(["3/2", "0/0", "1/0", "1", "-1/2", "a/b"].iter().all(|text| text.parse::<Shard>().is_err()));
    }
}
