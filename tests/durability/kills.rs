//! Real processes, killed at random moments.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::{TABLE, assert_nothing_is_left_over, on_disk};
use crate::support::Sandbox;

type Partitions = BTreeMap<String, Vec<String>>;

#[derive(Debug, Default)]
struct Tally {
    kills: usize,
    left_old: usize,
    rolled_forward: usize,
    /// Of the commands that came right after a kill, and so had to recover.
    second_kills: usize,
}

struct Trial {
    sandbox: Sandbox,
    random: Rng,
    rows: Partitions,
    /// How long a command takes that is left alone.
    usual: Duration,
    tally: Tally,
}

impl Trial {
    /// A command line, and the rows after it.
    fn choose(&mut self, round: usize) -> (String, Partitions) {
        let (mut after, mut csv) = (self.rows.clone(), "id,v,dt\n".to_owned());
        let kind = self.random.usize(..8);
        if kind == 0 && !after.is_empty() {
            self.sandbox.write("drop.sql", "ALTER TABLE t DROP IF EXISTS PARTITION (dt < 3)");
            after.retain(|dt, _| dt.as_str() >= "3");
            return ("sql -f drop.sql".to_owned(), after);
        }
        let appends = kind % 2 == 1;
        let way = if kind == 1 { "copy" } else { "merge" };
        self.sandbox.sql(&format!("ALTER TABLE t SET TBLPROPERTIES ('skep.append'='{way}')"));
        for dt in self.random.choose_multiple(0..6, 4) {
            let rows = after.entry(dt.to_string()).or_default();
            rows.retain(|_| appends);
            for id in (0..10).map(|row| round * 100 + dt * 10 + row) {
                rows.push(format!("{id},{round},{dt}"));
                csv += &format!("{id},{round},{dt}\n");
            }
            rows.sort();
        }
        self.sandbox.write("in.csv", csv);
        let mode = if appends { "append" } else { "overwrite" };
        (format!("load t in.csv --{mode} --load-id {round}"), after)
    }

    /// False if it finished first. The commit is a small part of a run, so half of the kills
    /// are aimed at it, by waiting for SQLite's own journal to appear.
    fn kill(&mut self, line: &str) -> bool {
        let journal = self.sandbox.path("warehouse/.skep/metastore.db-journal");
        let mut command = self.sandbox.command(&line.split(' ').collect::<Vec<_>>());
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let mut delay = self.usual.mul_f64(self.random.f64());
        if self.random.bool() {
            while !journal.exists() && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_micros(100));
            }
            delay /= 8;
        }
        std::thread::sleep(delay);
        child.kill().unwrap();
        let status = child.wait().unwrap();
        assert!(status.success() || status.signal().is_some(), "{line}: {status}");
        !status.success()
    }

    fn round(&mut self, round: usize) {
        let (line, after) = self.choose(round);
        let was_killed = self.kill(&line);
        let outside = on_disk(&self.sandbox);
        for dt in self.rows.keys().chain(after.keys()) {
            let is_whole =
                [&self.rows, &after].iter().any(|whole| whole.get(dt) == outside.get(dt));
            assert!(is_whole, "round {round}: dt={dt} is torn");
        }
        if was_killed && self.random.bool() {
            self.tally.second_kills += usize::from(self.kill("check t --only files"));
        }

        let query = self.sandbox.try_sql("SELECT id, v, dt FROM t").exits(0);
        let settled = on_disk(&self.sandbox);
        assert!(settled == after || (was_killed && settled == self.rows), "round {round}: {line}");
        let mut answer: Vec<_> = query.stdout.lines().skip(1).collect();
        answer.sort_by_key(|row| (row.rsplit(',').next(), *row));
        assert_eq!(answer, settled.values().flatten().collect::<Vec<_>>());
        self.tally.kills += usize::from(was_killed);
        self.tally.left_old += usize::from(settled != after);
        self.tally.rolled_forward += usize::from(query.stderr.contains("interrupted commit"));

        let started = Instant::now();
        self.sandbox.run(&line.split(' ').collect::<Vec<_>>()).exits(0);
        if settled != after {
            self.usual = started.elapsed();
        }
        assert_eq!(on_disk(&self.sandbox), after, "round {round}: a second run must land once");
        assert_eq!(self.sandbox.check(&["t"]).exits(0).json()["summary"]["files_read"], 0);
        assert_nothing_is_left_over(&self.sandbox);
        self.rows = after;
    }
}

fn survive(kills: usize) -> Tally {
    let sandbox = Sandbox::with(&format!("{TABLE} CREATE INDEX by_v ON TABLE t (v) AS 'COMPACT'"));
    let (random, usual) = (Rng::with_seed(4), Duration::from_millis(50));
    let mut trial =
        Trial { sandbox, random, rows: Partitions::new(), usual, tally: Tally::default() };
    let mut rounds = 1..;
    while trial.tally.kills < kills {
        trial.round(rounds.next().unwrap());
    }
    trial.sandbox.check(&["t", "--full"]).exits(0);
    trial.tally
}

#[test]
fn a_few_kills_lose_nothing() {
    survive(8);
}

mod long {
    #[test]
    #[ignore = "takes a minute or two"]
    fn two_hundred_kills_lose_nothing() {
        let tally = super::survive(200);
        println!("{tally:?}");
        assert!(tally.left_old > 0 && tally.rolled_forward > 0 && tally.second_kills > 0);
    }
}
