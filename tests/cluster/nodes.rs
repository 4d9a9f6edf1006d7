//! A scheduler and executors, as processes on loopback.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::Duration;

use crate::support::{Run, Sandbox};

const PATIENCE: Duration = Duration::from_secs(60);

pub fn free_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string()
}

struct Node(Child);

impl Drop for Node {
    fn drop(&mut self) {
        let _already_gone = self.0.kill();
        self.0.wait().unwrap();
    }
}

pub struct Nodes {
    pub url: String,
    /// Not the coordinator's directory, so that a relative path in a unit would fail.
    home: Sandbox,
    executors: Vec<Option<Node>>,
    _scheduler: Node,
    /// The number of the executor, for each unit that one finishes.
    finished: (Sender<usize>, Receiver<usize>),
}

impl Nodes {
    pub fn start(executors: usize) -> Self {
        let (home, port) = (Sandbox::new(), free_port());
        let arguments = ["cluster", "scheduler", "--port", &port, "--executor-timeout", "3"];
        let mut nodes = Self {
            url: format!("df://127.0.0.1:{port}"),
            _scheduler: Node(home.command(&arguments).spawn().unwrap()),
            home,
            executors: Vec::new(),
            finished: channel(),
        };
        await_listener(&port);
        (0..executors).for_each(|_| nodes.add_executor());
        nodes
    }

    fn add_executor(&mut self) {
        let port = free_port();
        let mut command = self.home.command(&["cluster", "executor", "--threads", "1"]);
        command.args(["--scheduler", &self.url, "--port", &port]);
        command.env("TMPDIR", self.home.path(""));
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let (number, finished) = (self.executors.len(), self.finished.0.clone());
        thread::spawn(move || {
            for line in lines {
                match line.contains("finished a") {
                    true => drop(finished.send(number)),
                    false => eprintln!("executor {number}: {line}"),
                }
            }
        });
        self.executors.push(Some(Node(child)));
        await_listener(&port);
    }

    /// Runs a command, some of whose work must reach an executor.
    pub fn run(&self, sandbox: &Sandbox, arguments: &[&str]) -> Run {
        let run = sandbox.run(&[&["--cluster", &self.url], arguments].concat());
        assert!(self.finished.1.try_iter().count() > 0, "no executor had work: {run}");
        run
    }

    /// Kills the first executor to finish a unit, whose output is thereby lost, and then replaces it.
    pub fn run_losing_an_executor(&mut self, sandbox: &Sandbox, arguments: &[&str]) -> Run {
        let mut command = sandbox.command(&[&["--cluster", &self.url], arguments].concat());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let first = self.finished.1.recv_timeout(PATIENCE).expect("no executor had work");
        drop(self.executors[first].take());
        assert!(child.try_wait().unwrap().is_none(), "the command ended before the kill");
        let run = Run::from_output(&command, child.wait_with_output().unwrap());
        let others = self.finished.1.try_iter().filter(|number| *number != first).count();
        assert!(others > 0, "the other executor had no work: {run}");
        self.add_executor();
        run
    }
}

fn await_listener(port: &str) {
    let pause = Duration::from_millis(50);
    let listens = |_| {
        thread::sleep(pause);
        TcpStream::connect(format!("127.0.0.1:{port}")).is_ok()
    };
    assert!((0..PATIENCE.div_duration_f32(pause) as u32).any(listens), "no node on port {port}");
}
