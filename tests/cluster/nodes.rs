//! A scheduler and executors, as processes: on loopback, or each on a host of its own.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::Duration;

use crate::support::{Run, Sandbox};

pub fn free_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string()
}

pub struct Node(pub Child);

impl Drop for Node {
    fn drop(&mut self) {
        let _already_gone = self.0.kill();
        self.0.wait().unwrap();
    }
}

/// For host 0, the scheduler's, and those of the executors: `skep`, and the address to bind.
pub type Hosts = Box<dyn Fn(&Sandbox, usize) -> (Command, String)>;

pub struct Nodes {
    pub url: String,
    pub scheduler: Node,
    /// By their hosts, from 1, each with its port.
    pub executors: Vec<(Node, String)>,
    /// Not the coordinator's directory, so that a relative path in a unit would fail.
    home: Sandbox,
    hosts: Hosts,
    root: String,
    started: (Sender<Started>, Receiver<Started>),
}

/// The host and the kind of a unit.
type Started = (usize, String);

impl Nodes {
    pub fn start(executors: usize) -> Self {
        Self::under(std::env::temp_dir().to_str().unwrap(), executors)
    }

    pub fn under(root: &str, executors: usize) -> Self {
        Self::on(Box::new(|home, _| (home.command(&[]), "127.0.0.1".to_owned())), root, executors)
    }

    /// Commands wait for a scheduler and its first executor by themselves.
    pub fn on(hosts: Hosts, root: &str, executors: usize) -> Self {
        let (home, port) = (Sandbox::new(), free_port());
        let (mut command, address) = hosts(&home, 0);
        command.args([
            "cluster",
            "scheduler",
            "--bind",
            &address,
            "--port",
            &port,
            "--executor-timeout",
            "7",
        ]);
        let (url, scheduler) = (format!("df://{address}:{port}"), Node(command.spawn().unwrap()));
        let secret = crate::support::cluster_secret();
        assert!(
            (0..600).any(|_| secret.exists() || {
                thread::sleep(Duration::from_millis(100));
                false
            }),
            "no secret was made"
        );
        let mut nodes = Self {
            url,
            scheduler,
            executors: Vec::new(),
            home,
            hosts,
            root: root.to_owned(),
            started: channel(),
        };
        nodes.executors = (1..=executors).map(|host| nodes.executor(host)).collect();
        nodes
    }

    fn executor(&self, host: usize) -> (Node, String) {
        let ((mut command, address), port) = ((self.hosts)(&self.home, host), free_port());
        command.args([
            "cluster",
            "executor",
            "--threads",
            "1",
            "--scheduler",
            &self.url,
            "--root",
            &self.root,
        ]);
        command.args(["--bind", &address, "--port", &port]).env("TMPDIR", self.home.path(""));
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let (lines, started) = (
            BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok),
            self.started.0.clone(),
        );
        thread::spawn(move || {
            for line in lines {
                match line.split_once("started a ").and_then(|(_, kind)| kind.strip_suffix(" unit"))
                {
                    Some(kind) => drop(started.send((host, kind.to_owned()))),
                    None => eprintln!("executor {host}: {line}"),
                }
            }
        });
        (Node(child), port)
    }

    /// Kills an executor, whose outputs are thereby lost, and starts another in its place.
    pub fn replace(&mut self, host: usize) {
        self.executors[host - 1].0.0.kill().unwrap();
        self.executors[host - 1] = self.executor(host);
    }

    pub fn command(&self, sandbox: &Sandbox, arguments: &[&str]) -> Command {
        sandbox.command(&[&["--cluster", &self.url], arguments].concat())
    }

    /// Runs a command, which must start units of each of these kinds.
    #[track_caller]
    pub fn run(&mut self, mut command: Command, kinds: &[&str]) -> Run {
        self.disturb(&mut command, kinds, |_, _| {})
    }

    /// Also calls `fault` with the host that starts the first unit of each of those kinds.
    #[track_caller]
    pub fn disturb(
        &mut self,
        command: &mut Command,
        kinds: &[&str],
        mut fault: impl FnMut(&mut Self, usize),
    ) -> Run {
        self.started.1.try_iter().count();
        let (child, mut due) = (
            command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(),
            kinds.to_vec(),
        );
        let waiter = thread::spawn(|| child.wait_with_output().unwrap());
        loop {
            match self.started.1.recv_timeout(Duration::from_millis(50)) {
                Ok((host, kind)) if due.contains(&kind.as_str()) => {
                    due.retain(|other| *other != kind);
                    fault(self, host);
                }
                Err(_) if waiter.is_finished() => break,
                _ => {}
            }
        }
        let run = Run::from_output(command, waiter.join().unwrap());
        assert!(due.is_empty(), "no executor started {due:?}: {run}");
        run
    }
}
