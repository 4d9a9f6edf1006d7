//! A SeaweedFS on 127.0.0.1, shared by all tests. They look at its files through its own API.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::http::Message;

pub const KEY: &str = "dummy-key";
pub const SECRET: &str = "dummy-secret";

/// The tests' end, however it comes, closes the shell's input and so ends the server.
const SUPERVISOR: &str =
    r#"trap '' INT TERM; cd "$0"; "$@" >log 2>&1 & read -r _; kill -9 $!; wait; rm -rf "$0""#;

pub struct Server {
    pub s3_port: u16,
    /// Of its Iceberg REST catalog.
    pub catalog_port: u16,
    filer_port: u16,
    buckets: AtomicUsize,
    _supervisor: Child,
}

impl Server {
    pub fn shared() -> &'static Self {
        static SERVER: LazyLock<Server> = LazyLock::new(Server::start);
        &SERVER
    }

    fn start() -> Self {
        let weed = std::env::var_os("SKEP_WEED").expect("set SKEP_WEED to SeaweedFS's program");
        let home = tempfile::tempdir().unwrap().keep();
        let user = json!({
            "name": "tests",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin", "Read", "List", "Write"],
        });
        std::fs::write(home.join("users.json"), json!({"identities": [user]}).to_string()).unwrap();

        let free = [(); 9].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = free.map(|listener| listener.local_addr().unwrap().port());
        let mut command = Command::new("sh");
        command.args(["-c", SUPERVISOR]).arg(&home).arg(weed).args(
            "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
             -master.peers=none -master.volumeSizeLimitMB=64 -volume.max=1000 \
             -volume.minFreeSpace=0 -filer.localSocket=filer.sock -s3 -s3.config=users.json \
             -s3.localSocket=s3.sock"
                .split(' '),
        );
        for (part, ports) in ["s3", "filer", "master", "volume"].iter().zip(ports.chunks(2)) {
            command
                .arg(format!("-{part}.port={}", ports[0]))
                .arg(format!("-{part}.port.grpc={}", ports[1]));
        }
        command.arg(format!("-s3.port.iceberg={}", ports[8]));
        let supervisor =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let server = Self {
            s3_port: ports[0],
            catalog_port: ports[8],
            filer_port: ports[2],
            buckets: 0.into(),
            _supervisor: supervisor.unwrap(),
        };
        let started = Instant::now();
        while !server.is_ready() {
            let log = || std::fs::read_to_string(home.join("log")).unwrap();
            assert!(started.elapsed().as_secs() < 90, "SeaweedFS did not start:\n{}", log());
            std::thread::sleep(Duration::from_millis(100));
        }
        server
    }

    /// For its first 15 seconds SeaweedFS makes only one volume, and writes that need another wait
    /// longer than skep does. Each bucket needs its own.
    fn is_ready(&self) -> bool {
        let takes_a_write = |path| self.ask("PUT", path, b"ready").is_some();
        TcpStream::connect(("127.0.0.1", self.s3_port)).is_ok()
            && ["first/file", "second/file"].into_iter().all(takes_a_write)
    }

    pub fn new_bucket(&self) -> String {
        let name = format!("lake{}", self.buckets.fetch_add(1, Ordering::Relaxed));
        self.ask("POST", &format!("{name}/"), b"").unwrap();
        name
    }

    pub fn put(&self, path: &str, content: &[u8]) {
        self.ask("PUT", path, content).unwrap();
    }

    pub fn get(&self, path: &str) -> Vec<u8> {
        self.ask("GET", path, b"").unwrap_or_else(|| panic!("{path} is missing"))
    }

    /// In order, by their paths from the directory.
    pub fn files_below(&self, directory: &str) -> Vec<String> {
        const IS_DIRECTORY: u64 = 1 << 31;
        let Some(listing) = self.ask("GET", &format!("{directory}/"), b"") else {
            return Vec::new();
        };
        let listing: Value = serde_json::from_slice(&listing).unwrap();
        let mut files = Vec::new();
        for entry in listing["Entries"].as_array().into_iter().flatten() {
            let name = entry["FullPath"].as_str().unwrap().rsplit('/').next().unwrap();
            if entry["Mode"].as_u64().unwrap() & IS_DIRECTORY == 0 {
                files.push(name.to_owned());
            } else {
                let below = self.files_below(&format!("{directory}/{name}"));
                files.extend(below.iter().map(|path| format!("{name}/{path}")));
            }
        }
        files
    }

    /// The body of the filer's answer, if it is a success.
    fn ask(&self, method: &str, path: &str, body: &[u8]) -> Option<Vec<u8>> {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/');
        let head = vec![
            format!(
                "{method} /buckets/{}?limit=100000 HTTP/1.1",
                utf8_percent_encode(path, ESCAPED)
            ),
            "host: 127.0.0.1".to_owned(),
            "accept: application/json".to_owned(),
            format!("content-length: {}", body.len()),
        ];
        let answer = Message { head, body: body.to_vec() }.send(self.filer_port).unwrap();
        answer.head[0].starts_with("HTTP/1.1 2").then_some(answer.body)
    }
}
