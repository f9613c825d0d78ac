foreach unit : ['gputap-agent.service', 'gputap-server.service']
  configure_file(input: 'systemd' / unit + '.in', output: unit, install_dir: 'lib/systemd/system',
    configuration: {'GPUTAP': get_option('prefix') / get_option('bindir') / 'gputap'})
endforeach
