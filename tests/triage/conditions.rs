//! What a report says about when the failure goes away, and the test that it holds.

use crate::support::{Project, findings, folder_of, text};
use std::os::unix::process::ExitStatusExt;

#[test]
fn a_crash_of_an_old_release_is_one_bucket_in_every_form() {
    let project = Project::new();
    let (_, lines) = project.json("fuzz", "--target spirt-0.2 --kind graph --count 60 --seed 1 --jobs 1 --out fuzzed");
    let fuzzed = folder_of(findings(&lines[0]).iter().find(|finding| finding["kind"] == "crash").unwrap());
    assert!(project.conditions(&fuzzed).contains(&"run it on spirt (spirt 0.4.0): fixed".into()));
    assert!(project.read(&format!("{fuzzed}/test.rs")).contains("structurize_func_cfgs"));
    assert_eq!(project.json("replay", &format!("{fuzzed} --target spirt")).0, 0);

    let module = std::fs::read(project.path(&format!("{fuzzed}/repro.spv"))).unwrap();
    project.write("in/a.program", project.read(&format!("{fuzzed}/original.program")));
    project.write("in/cut short.spv", &module[..module.len() - 12]);
    project.write("in/module", module);
    let summary = project.triage("--target spirt-0.2");
    let [finding] = &findings(&summary)[..] else { panic!("{summary}") };
    assert_eq!((&finding["bucket"], finding["count"].as_u64()), (&project.stored(&fuzzed)["bucket"], Some(2)));
    assert!(text(&finding["repro"]).ends_with("repro.spvasm"));
    let (status, lines) = project.json("replay", "out fuzzed");
    assert!(status == 1 && lines.iter().all(|line| line["status"] == "failing"), "{lines:?}");
}

#[test]
fn an_llvm_crash_names_its_pass_its_flags_and_its_versions_and_has_a_lit_test() {
    let project = Project::new();
    project.script(
        "bin/opt-91",
        r#"limit=9; for word; do case $word in
             --version) echo 'LLVM version 91.0.0'; exit;; -O0) exit;; -opt-bisect-limit=*) limit=${word#*=};; *.ll) file=$word;;
           esac; done
           number=0; for pass in sroa instcombine licm gvn dce; do number=$((number + 1))
             [ $number -le $limit ] && echo "BISECT: running pass ($number) $pass on f"
           done
           [ $limit -ge 3 ] && grep -q udiv "$file" || exit 0
           echo 'LLVM ERROR: cannot hoist a division'; kill -ABRT $$"#,
    );
    project.script("bin/opt-92", "exit 0");
    project.write(
        "in/a.ll",
        "; RUN: rm x\ndefine i32 @f(i32 %a) {\n  %b = add i32 %a, 1\n  %c = udiv i32 %b, %a\n  ret i32 %c\n}\n",
    );
    let summary = project.triage("-- opt-91 -O2 -debugify @@ -o out.bc");
    let [finding] = &findings(&summary)[..] else { panic!("{summary}") };
    let (folder, conditions) = (folder_of(finding), project.conditions(&folder_of(finding)));
    assert_eq!(finding["pass"], "licm");
    assert_eq!(conditions[0], "stop before the pass licm: -opt-bisect-limit=2: fixed");
    for condition in ["-O0 in place of -O2: fixed", "without -debugify: failing", "run it on opt-92: fixed"] {
        assert!(conditions.contains(&condition.into()), "{conditions:?}");
    }
    let (test, report) = (project.read(&format!("{folder}/test.ll")), project.read(&format!("{folder}/report.md")));
    assert!(test.starts_with("; RUN: opt -O2 -debugify %s -o /dev/null\n") && test.contains("udiv"), "{test}");
    assert!(!test.contains("rm x") && !test.contains("add"), "{test}");
    assert!(
        report.contains("LLVM version 91.0.0") && report.contains("cures it:** stop before the pass licm"),
        "{report}"
    );
}

#[test]
fn a_dangling_derivative_is_said_to_need_recorded_calls() {
    let project = Project::new();
    project.write(
        "in/a.program",
        "diverge-array 1
         v0:f32 = forward f32:0.0 with v1:f32 {
           v2:f32 = sin v1
           v3:f32 = switch u32:0 bool:true {
             v4:f32 = gather v2 u32:0 bool:true
             yield v4
           }
           yield v3
         }",
    );
    let folder = folder_of(&findings(&project.triage("--target engine-faulty:unknown-variable"))[0]);
    assert!(project.read(&format!("{folder}/report.md")).contains("cures it:** turn off recorded-calls"));
    let conditions = project.conditions(&folder);
    assert!(conditions.contains(&"turn off kernel-cache: failing".into()), "{conditions:?}");
    assert!(!conditions.iter().any(|row| row.starts_with("level")), "other faults are no conditions: {conditions:?}");
}

#[test]
fn wrong_results_of_one_bug_share_a_bucket() {
    let project = Project::new();
    for (name, counters) in [("a", "0"), ("b", "4 5 6")] {
        let program = format!("diverge-array 1\nv0:u32 = data {counters}\nv1:u32 = scatter-inc v0 u32:0 bool:false\n");
        project.write(&format!("in/{name}.program"), program);
    }
    let summary = project.triage("--target engine-faulty:masked-scatter-inc");
    let [finding] = &findings(&summary)[..] else { panic!("{summary}") };
    assert_eq!((text(&finding["kind"]), finding["count"].as_u64()), ("wrong-result", Some(2)));
    assert_eq!(project.json("replay", "out").1[0]["status"], "failing");
    assert_eq!(project.json("replay", "out --target engine:default").1[0]["status"], "fixed");
}

#[test]
fn the_script_of_a_crash_that_needs_a_poisoned_heap_poisons_it() {
    let project = Project::new();
    project.write(
        "bin/stale.c",
        r#"#include <stdio.h>
           #include <stdlib.h>
           int main(int count, char **words) {
             int first = fgetc(fopen(words[1], "r"));
             int *volatile *node = malloc(256);
             node[8] = first == 'n' ? NULL : &count;
             if (first == 'f') free((void *)node);
             return *node[8] == 0;
           }"#,
    );
    assert!(project.command("cc").args(["bin/stale.c", "-o", "bin/stale"]).status().unwrap().success());
    for (input, needs_poison) in [("freed", true), ("null", false)] {
        project.write(&format!("{input}/a.txt"), input);
        let (_, lines) = project.json("triage", &format!("{input} --out out-{input} -- stale @@"));
        let folder = folder_of(&findings(&lines[0])[0]);
        let condition = "run it without poisoning the heap: fixed".into();
        assert_eq!(project.conditions(&folder).contains(&condition), needs_poison);
        let script = format!("{folder}/repro.sh");
        assert_eq!(project.read(&script).contains("GLIBC_TUNABLES"), needs_poison);
        let status = project.command("sh").arg(script).output().unwrap().status;
        assert_eq!(status.code().map_or(status.signal(), |code| Some(code - 128)), Some(11));
    }
}
