//! Hosts in network namespaces of their own, on a bridge that has a way to the S3 server.

use std::fs::File;
use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::process::Command;
use std::thread;

use crate::support::{Run, Sandbox, binary};

const BRIDGE: &str = "10.77.0.254";

pub struct Network {
    name: String,
    hosts: usize,
    /// Where the hosts find the S3 server.
    pub s3_endpoint: String,
}

fn ip(line: &str) -> String {
    Run::of(Command::new("ip").args(line.split(' '))).exits(0).stdout
}

impl Network {
    /// It takes root, and iproute2.
    pub fn new(hosts: usize, s3_port: u16) -> Self {
        let mut network = Self {
            name: format!("skep-{:08x}", fastrand::u32(..)),
            hosts,
            s3_endpoint: String::new(),
        };
        let hub = &network.name;
        ip(&format!("netns add {hub}"));
        for line in [
            "link add bridge0 type bridge",
            &format!("addr add {BRIDGE}/24 dev bridge0"),
            "link set bridge0 up",
        ] {
            ip(&format!("-n {hub} {line}"));
        }
        for host in 0..hosts {
            ip(&format!("netns add {hub}-{host}"));
            ip(&format!(
                "-n {hub} link add to{host} master bridge0 up type veth peer name eth0 netns {hub}-{host}"
            ));
            for line in [
                &format!("addr add {}/24 dev eth0", Self::address(host)),
                "link set eth0 up",
                "link set lo up",
            ] {
                ip(&format!("-n {hub}-{host} {line}"));
            }
        }
        let listener = listen_in(hub);
        network.s3_endpoint = format!("http://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| relay(client, s3_port))
        });
        network
    }

    pub fn address(host: usize) -> String {
        format!("10.77.0.{}", host + 1)
    }

    pub fn skep_on(&self, host: usize, home: &Sandbox) -> Command {
        let mut command = home.program("ip");
        command.args(["netns", "exec", &format!("{}-{host}", self.name)]).arg(binary());
        command
    }

    /// A host that is cut off hears nothing, not even a refusal.
    pub fn set_connected(&self, host: usize, is_connected: bool) {
        ip(&format!(
            "-n {} link set to{host} {}",
            self.name,
            if is_connected { "master bridge0" } else { "nomaster" }
        ));
    }

    /// All that the host has sent and received, headers included.
    pub fn bytes(&self, host: usize) -> u64 {
        let link: serde_json::Value =
            serde_json::from_str(&ip(&format!("-n {} -s -j link show to{host}", self.name)))
                .unwrap();
        ["rx", "tx"].iter().map(|way| link[0]["stats64"][way]["bytes"].as_u64().unwrap()).sum()
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for name in
            (0..self.hosts).map(|host| format!("{}-{host}", self.name)).chain([self.name.clone()])
        {
            Command::new("ip").args(["netns", "delete", &name]).status().ok();
        }
    }
}

/// A socket stays in the namespace of the thread that made it.
fn listen_in(namespace: &str) -> TcpListener {
    unsafe extern "C" {
        safe fn setns(descriptor: i32, kind: i32) -> i32;
    }
    let namespace = File::open(format!("/run/netns/{namespace}")).unwrap();
    let bind = move || {
        assert_eq!(setns(namespace.as_raw_fd(), 0), 0, "{}", io::Error::last_os_error());
        TcpListener::bind((BRIDGE, 0)).unwrap()
    };
    thread::spawn(bind).join().unwrap()
}

fn relay(client: TcpStream, port: u16) {
    let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
    for (mut from, mut to) in
        [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)]
    {
        to.set_nodelay(true).unwrap();
        thread::spawn(move || drop((io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write))));
    }
}
