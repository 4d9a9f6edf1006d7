//! Tables that are not on a local disk: S3, and file systems behind a mount.

mod failures;
pub mod http;
mod iceberg;
mod mounts;
mod proxy;
mod quirks;
mod s3;
mod safekeeping;
pub mod server;
mod state;

use std::process::Command;

use proxy::Proxy;
use server::Server;

use crate::support::{Run, Sandbox};

/// A warehouse whose commands reach a bucket of their own, through a proxy that the test controls.
struct Lake {
    sandbox: Sandbox,
    proxy: Proxy,
    bucket: String,
}

impl Lake {
    fn new() -> Self {
        Self::on(Server::shared().new_bucket())
    }

    /// Another warehouse, on the same bucket.
    fn neighbour(&self) -> Self {
        Self::on(self.bucket.clone())
    }

    fn on(bucket: String) -> Self {
        Self { sandbox: Sandbox::new(), proxy: Proxy::to(Server::shared().s3_port), bucket }
    }

    /// In the arguments, `LAKE` stands for the bucket's name.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.sandbox.command(&[]);
        command
            .args(arguments.iter().map(|argument| argument.replace("LAKE", &self.bucket)))
            .env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", self.proxy.port))
            .env("AWS_ACCESS_KEY_ID", server::KEY)
            .env("AWS_SECRET_ACCESS_KEY", server::SECRET)
            .env("NO_PROXY", "127.0.0.1");
        command
    }

    /// Runs a command line whose arguments hold no spaces.
    fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(&line.split(' ').collect::<Vec<_>>()))
    }

    fn try_sql(&self, script: &str) -> Run {
        Run::of(&mut self.command(&["sql", "--format", "csv", "-e", script]))
    }

    #[track_caller]
    fn rows(&self, script: &str) -> Vec<String> {
        self.try_sql(script).exits(0).stdout.lines().skip(1).map(str::to_owned).collect()
    }

    /// The keys below a directory, as the server itself lists them.
    fn keys(&self, directory: &str) -> Vec<String> {
        Server::shared().files_below(&format!("{}/{directory}", self.bucket))
    }

    /// Writes an object as another program would.
    fn put(&self, key: &str, content: impl AsRef<[u8]>) {
        Server::shared().put(&format!("{}/{key}", self.bucket), content.as_ref());
    }

    fn get(&self, key: &str) -> Vec<u8> {
        Server::shared().get(&format!("{}/{key}", self.bucket))
    }
}

/// `t`, which has two buckets of text in each partition.
fn table(kind: &str) -> String {
    format!(
        "CREATE {kind} TABLE t (id INT, v STRING) PARTITIONED BY (dt STRING)
         CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS STORED AS TEXTFILE
         LOCATION 's3://LAKE/t' TBLPROPERTIES ('bucketing_version'='1');"
    )
}

/// Text that does not compress, for files that are uploaded in parts.
fn noise(bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(7);
    (0..bytes).map(|_| random.alphanumeric()).collect()
}
