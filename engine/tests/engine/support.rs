use diverge_engine::{Array, Backend, Engine, Level, Result, Settings, Switch};

pub fn interpreter() -> Settings {
    Settings::on(Backend::Interpreter)
}

/// CUDA's kernels run on the mock driver, unless `DIVERGE_TEST_GPU` asks for the real one.
pub fn on(backend: Backend) -> Settings {
    if backend.uses_gpu() && std::env::var_os("DIVERGE_TEST_GPU").is_none() {
        diverge_mock_cuda::install();
    }
    Settings::on(backend)
}

/// Runs a test with each switch off, with all of them off, and on each back end that is built in.
pub fn everywhere(test: impl Fn(&Engine) -> Result<()>) {
    let without_one = Switch::ALL.iter().map(|&switch| interpreter().with(switch, false));
    let without_any = Switch::ALL.iter().fold(interpreter(), |settings, &switch| settings.with(switch, false));
    let backends = [Backend::Auto, Backend::Llvm(Level::O0), Backend::Llvm(Level::O1), Backend::Cuda];
    let backends = backends.into_iter().filter(|backend| backend.is_available()).map(on);
    for settings in backends.chain(without_one).chain([without_any]) {
        println!("{settings:?}");
        test(&Engine::new(settings)).unwrap();
    }
}

#[track_caller]
pub fn assert_close(found: &Array, expected: &[f64]) {
    let found = found.cast(diverge_engine::Scalar::F64).unwrap().to_vec::<f64>().unwrap();
    let is_close = |(found, expected): (&f64, &f64)| (found - expected).abs() <= 1e-5 * (1.0 + expected.abs());
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_close), "{found:?} is not {expected:?}");
}
