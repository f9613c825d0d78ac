chrome_sources = files('chrome.c')
