# RecBole and RecTools need old libraries, so each gets an environment of its own. Torch goes in
# first, or they would bring their own choice of it. A failed install leaves no folder behind.
.venv-rectools: PACKAGES = 'rectools[torch]==0.19.0' seq2pat==2.0.0 pyarrow
.venv-recbole: PACKAGES = recbole==1.2.1 'numpy<2' 'pandas<3' 'setuptools<81'
.venv-rectools .venv-recbole:
	python3 -m venv $@ && $@/bin/pip install --no-compile torch==2.13.0 \
		&& $@/bin/pip install --no-compile $(PACKAGES) || { rm -r $@; exit 1; }
