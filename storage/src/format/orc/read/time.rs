//! ORC's timestamps, which count from 2015 in their writer's time zone.

use skep_layout::time::{Moment, NANOS_PER_SECOND, SECONDS_PER_DAY, Zone, ZoneRules};

use crate::format::fault::{Fault, Outcome};
use crate::format::orc::{EPOCH, is_stored_late};

/// Turns a stripe's timestamps back into what its writer's clock showed.
pub struct WallClock {
    zone: Zone,
    epoch: i64,
}

impl WallClock {
    pub fn new(zone: Option<&str>) -> Outcome<Self> {
        let zone: Zone = zone
            .unwrap_or_default()
            .parse()
            .map_err(|cause| Fault::Unsupported(format!("in a stripe, {cause}")))?;
        Ok(Self { epoch: EPOCH - zone.offset(EPOCH, ZoneRules::Legacy), zone })
    }

    #[inline]
    pub fn moment(&self, seconds: i64, nanos: i64) -> Outcome<Moment> {
        const SCALES: [i64; 8] =
            [1, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];
        const FARTHEST: u64 = i32::MAX as u64 / 2 * SECONDS_PER_DAY as u64;
        let nanos = (nanos >> 3).saturating_mul(SCALES[(nanos & 7) as usize]);
        if nanos.unsigned_abs() >= NANOS_PER_SECOND as u64 || seconds.unsigned_abs() > FARTHEST {
            return Err(Fault::damaged("a timestamp is out of range"));
        }
        let mut seconds = seconds + self.epoch;
        // Arrow's writer gives times before 1970 negative nanoseconds.
        seconds -= i64::from(nanos < 0 || is_stored_late(seconds, nanos));
        seconds += self.zone.offset(seconds, ZoneRules::Legacy);
        Ok(Moment {
            seconds,
            nanos: (if nanos < 0 { nanos + NANOS_PER_SECOND } else { nanos }) as u32,
        })
    }
}
