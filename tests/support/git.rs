//! git and pre-commit in a sandbox.

use super::{Run, Sandbox, binary, python, repository};

impl Sandbox {
    /// Runs a program with skep on its `PATH`, and none of the user's settings for git.
    fn tool(&self, program: &str, arguments: &str) -> Run {
        let path =
            format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = self.program(program);
        command.args(arguments.split(' ')).env("PATH", path).env("GIT_CONFIG_GLOBAL", "/dev/null");
        Run::of(command.env("PRE_COMMIT_HOME", self.path(".git/pre-commit")))
    }

    pub fn git(&self, arguments: &str) -> Run {
        self.tool("git", arguments)
    }

    pub fn commit(&self) -> Run {
        self.git("add --all").exits(0);
        self.git("-c user.name=test -c user.email=test@example.com commit -m change")
    }
}

/// The repository that offers skep's hooks.
pub struct Hooked {
    _offering: Sandbox,
}

impl Hooked {
    /// Makes a sandbox a git repository in which pre-commit runs one of the hooks.
    pub fn install(sandbox: &Sandbox, hook: &str) -> Self {
        let (offering, file) = (Sandbox::new(), ".pre-commit-hooks.yaml");
        offering.write(file, std::fs::read(repository(file)).unwrap());
        offering.git("init").exits(0);
        offering.commit().exits(0);
        let revision = offering.git("rev-parse HEAD").stdout;
        let config = serde_json::json!({"repos": [{"repo": offering.path(""), "rev": revision.trim(), "hooks": [{"id": hook}]}]});
        sandbox.write(".pre-commit-config.yaml", config.to_string());
        sandbox.git("init").exits(0);
        sandbox.tool(python().to_str().unwrap(), "-m pre_commit install").exits(0);
        Self { _offering: offering }
    }
}
