//! Compilers that run inside the worker, and take it with them when they fail.

use crate::support::*;
use diverge_targets::{Catalog, Outcome, Runner};
use std::process::Command;

/// A stand-in for SPIRV-Tools whose optimizer does what the input's first byte says, inside the worker.
fn fake_optimizer(project: &Project, flags: &[&str]) -> Option<Catalog> {
    let source = r#"
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        #include <stdexcept>
        extern "C" {
        void throws() { throw std::out_of_range("no such id"); }
        int spvParseTargetEnv() { return 1; }
        void spvOptimizerCreate() {}
        void spvOptimizerDestroy() {}
        void spvOptimizerSetMessageConsumer() {}
        void spvOptimizerRegisterPassFromFlag() {}
        void spvOptimizerOptionsCreate() {}
        void spvOptimizerOptionsDestroy() {}
        void spvBinaryDestroy() {}
        void one_step(void) { for (int i = 0; i < 1000; i++); }
        void other_step(void) { for (int i = 0; i < 1000; i++); }
        void never_converges(void) { for (;;) { one_step(); other_step(); } }
        void recurses(void) { recurses(); }
        void writes_null(void) { *(volatile int *)0 = 1; }
        int spvOptimizerRun(void *optimizer, char *input) {
            switch (input[0]) {
                case 'n': writes_null();
                case 'r': recurses();
                case 'h': never_converges();
                case 's': for (;;) pause();
                case 'm': for (;;) memset(malloc(1 << 20), 1, 1 << 20);
                case 't': throws();
                case 'e': exit(0);
            }
            return 1;
        }
        }"#;
    project.script("bin/spirv-opt", "echo the program ran; exit 1");
    let mut compiler = Command::new("c++");
    compiler.args(["-w", "-shared", "-fPIC"]).args(flags).arg(project.write("lib/fake.cpp", source));
    let built = compiler.arg("-o").arg(project.path("lib/libSPIRV-Tools-opt.so")).status();
    require("c++", built.ok().filter(|status| status.success()))?;
    let config = "tools.spirv-tools = \"bin\"\nstage.spirv-opt = { timeout = \"500ms\", memory = \"200MiB\" }";
    Some(project.load(config).unwrap())
}

#[test]
fn a_library_that_fails_inside_the_worker_leaves_a_stack() {
    let (project, mut runner) = (Project::new(), Runner::default());
    let Some(catalog) = fake_optimizer(&project, &[]) else { return };
    let mut run = |input: &[u8; 4]| runner.compile(catalog.stage("spirv-opt").unwrap(), &[], input);
    for (input, innermost) in [(b"null", " in writes_null "), (b"recu", " in recurses ")] {
        let Outcome::Crashed { log } = run(input) else { panic!("no crash") };
        assert_contains(log.lines().next().unwrap(), innermost);
        assert!(log.ends_with("\nSegmentation fault\n"), "{log}");
    }
    let thrown = run(b"thro");
    for part in ["terminate called after throwing an instance of 'std::out_of_range'", " in throws ", "\nAborted\n"] {
        assert_contains(thrown.text(), part);
    }
    let Outcome::Hung { log } = run(b"hang") else { panic!("no hang") };
    assert_contains(&log, " in never_converges ");
    assert!(matches!(run(b"slee"), Outcome::Hung { log } if log.contains(" in spvOptimizerRun ")));
    assert!(matches!(run(b"exit"), Outcome::Crashed { log } if log.contains("ended its process")));
    runner.set_time_scale(1000.0);
    let outcome = runner.compile(catalog.stage("spirv-opt").unwrap(), &[], b"memo");
    assert!(matches!(outcome, Outcome::Crashed { log } if log.contains("out of memory")));
}

#[test]
fn a_sanitized_library_gives_way_to_its_program() {
    let project = Project::new();
    let Some(catalog) = fake_optimizer(&project, &["-fsanitize=address"]) else { return };
    let outcome = Runner::default().compile(catalog.stage("spirv-opt").unwrap(), &[], b"null");
    assert_eq!(outcome.text(), "the program ran\n");
}
