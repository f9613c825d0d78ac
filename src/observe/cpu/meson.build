observe_parts += []
